import { Term } from "./Term";

/** One labelled value inside a `<dl>`. `detail` follows the value in smaller text. */
export function Stat({ label, value, detail }: { label: string; value: string; detail?: string }) {
  return (
    <div>
      <dt>
        <Term name={label} />
      </dt>
      <dd>
        {value} {detail && <small>{detail}</small>}
      </dd>
    </div>
  );
}
