import { useMutation } from "@tanstack/react-query";
import { use, useRef, type ReactNode } from "react";
import { hasStatus } from "../api/errors";
import { InlineError } from "../components/Banner";
import { CardTitleContext } from "../components/Card";
import { downloadBlob, serialiseSvg, svgToPng } from "./download";

interface Props {
  /** The name of the downloaded file. The default is the title of the enclosing card. */
  name?: string;
  /** Returns the figure as SVG markup. The default serialises the first `<svg>` element among the children. */
  getSvg?: () => Promise<string>;
  /** Further formats, each with the function that returns its file. */
  otherFormats?: Record<string, () => Promise<Blob>>;
  toolbar?: ReactNode;
  children: ReactNode;
}

/** Wraps a drawing with buttons that download it as SVG or PNG, and in any other formats that it offers. */
export function Figure({ name, getSvg, otherFormats = {}, toolbar, children }: Props) {
  const container = useRef<HTMLDivElement>(null);
  const cardTitle = use(CardTitleContext);
  const title = name ?? cardTitle;
  const download = useMutation({
    mutationFn: async (format: string) => {
      const fileName = `${title.toLowerCase().replaceAll(/[^\p{L}\d]+/gu, "-")}.${format.toLowerCase()}`;
      if (otherFormats[format]) return downloadBlob(fileName, await otherFormats[format]());
      const markup = await (getSvg?.() ?? serialiseSvg(container.current!.querySelector("svg")!));
      const svg = new Blob([markup], { type: "image/svg+xml" });
      downloadBlob(fileName, format === "SVG" ? svg : await svgToPng(svg));
    },
  });
  return (
    <div className="figure" ref={container}>
      {children}
      <div className="toolbar">
        {toolbar}
        <span className="controls">
          {download.isError && (
            <InlineError>
              The figure could not be saved.{hasStatus(download.error, 413) && " It is too large for that format."}
            </InlineError>
          )}
          {["SVG", "PNG", ...Object.keys(otherFormats)].map((format) => (
            <button
              key={format}
              className="subtle"
              aria-label={`Download ${title} as ${format}`}
              onClick={() => download.mutate(format)}
            >
              ↓ {format}
            </button>
          ))}
        </span>
      </div>
    </div>
  );
}
