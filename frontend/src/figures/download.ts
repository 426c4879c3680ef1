/** Converts SVG elements into image files, and downloads them. */

import { wrapWords } from "../format";
import { getThemeColour } from "../theme";

const PNG_SCALE = 2;
// Browsers refuse to allocate a canvas that is much larger than this.
const MAX_PNG_PIXELS = 8000;
const CAPTION = { fontSize: 11, lineHeight: 15, characterWidth: 6.5, minWidth: 360 };
const INLINED_STYLES = [
  ...["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity"],
  ...["font-family", "font-size", "font-weight", "text-anchor", "dominant-baseline"],
  ...["paint-order", "image-rendering", "vector-effect"],
];

export function downloadBlob(fileName: string, content: Blob) {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns self-contained markup for an SVG element, with its computed styles and its images inlined.
 *
 * A drawing that can be panned and zoomed gives its full extent in `data-full-view-box`, and is saved in full.
 * Any `data-caption` is written below it.
 */
export async function serialiseSvg(svg: SVGSVGElement): Promise<string> {
  const clone = svg.cloneNode(true) as SVGSVGElement;
  const originals = svg.querySelectorAll("*");
  clone.querySelectorAll<SVGElement>("*").forEach((element, index) => {
    const computedStyle = getComputedStyle(originals[index]!);
    for (const name of INLINED_STYLES) element.style.setProperty(name, computedStyle.getPropertyValue(name));
  });
  for (const image of clone.querySelectorAll("image")) {
    const response = await fetch(image.getAttribute("href")!);
    image.setAttribute("href", await toDataUrl(await response.blob()));
  }
  const { fullViewBox, caption } = svg.dataset;
  if (fullViewBox) {
    clone.querySelector(".viewport")?.removeAttribute("transform");
    clone.setAttribute("viewBox", fullViewBox);
    if (caption) appendCaption(clone, caption);
  }
  const { width, height } = fullViewBox ? clone.viewBox.baseVal : svg.getBoundingClientRect();
  clone.setAttribute("width", String(Math.round(width)));
  clone.setAttribute("height", String(Math.round(height)));
  clone.style.cssText = `background: ${getThemeColour("card")}`;
  return new XMLSerializer().serializeToString(clone);
}

/** Extends the view box of a drawing downwards, and writes a caption there. */
function appendCaption(svg: SVGSVGElement, caption: string) {
  const { x, y, width, height } = svg.viewBox.baseVal;
  const fullWidth = Math.max(width, CAPTION.minWidth);
  const lines = wrapWords(caption, fullWidth / CAPTION.characterWidth);
  lines.forEach((line, index) => {
    const text = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "text"));
    text.textContent = line;
    text.setAttribute("x", String(x + width / 2));
    text.setAttribute("y", String(y + height + (index + 0.7) * CAPTION.lineHeight));
    text.style.cssText = `font: ${CAPTION.fontSize}px sans-serif; text-anchor: middle; fill: ${getThemeColour("muted")}`;
  });
  const fullHeight = height + (lines.length + 0.5) * CAPTION.lineHeight;
  svg.setAttribute("viewBox", [x - (fullWidth - width) / 2, y, fullWidth, fullHeight].join(" "));
}

export async function svgToPng(svg: Blob): Promise<Blob> {
  const image = new Image();
  image.src = await toDataUrl(svg);
  await image.decode();
  const scale = Math.min(PNG_SCALE, MAX_PNG_PIXELS / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

function toDataUrl(content: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result as string));
    reader.addEventListener("error", reject);
    reader.readAsDataURL(content);
  });
}
