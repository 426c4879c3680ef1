import { useId } from "react";
import { apiUrl } from "../urls";

/** The text of a link and its destination. */
export interface LinkItem {
  label: string;
  path: string;
}

/** A pop-up menu of downloads. Each link's path is relative to the REST route `basePath`. */
export function ExportMenu({
  basePath,
  links,
  label: title = "Export",
}: {
  basePath: string;
  links: LinkItem[];
  label?: string;
}) {
  const menuId = useId();
  return (
    <>
      <button popoverTarget={menuId}>{title}</button>
      <div id={menuId} popover="auto" className="card menu">
        {links.map(({ label, path }) => (
          <a key={path} href={apiUrl(basePath + path)}>
            {label}
          </a>
        ))}
      </div>
    </>
  );
}
