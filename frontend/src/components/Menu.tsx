/** Links to downloads, as [address, name]. */
export function Menu({ links }: { links: string[][] }) {
  return (
    <details className="menu">
      <summary className="button">Export</summary>
      <nav className="card">
        {links.map(([address, name]) => (
          <a key={address} href={address}>
            {name}
          </a>
        ))}
      </nav>
    </details>
  );
}
