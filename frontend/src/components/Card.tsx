import type { ReactNode } from "react";

interface Props {
  title: string;
  note?: ReactNode;
  controls?: ReactNode;
  children: ReactNode;
}

export function Card({ title, note, controls, children }: Props) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {controls && <div className="controls">{controls}</div>}
      </header>
      {note && <p className="note">{note}</p>}
      {children}
    </section>
  );
}
