import { useId } from "react";
import { SegmentedControl, type Option } from "../components/inputs";
import type { Panel } from "./view";

const MAX_TABS = 3;

interface Props {
  /** The panels that the machine has, the most useful first. */
  panels: Option<Panel>[];
  value: Panel;
  onChange: (panel: Panel) => void;
}

/** Shows the first few panels and the open one as tabs, and offers the others in a menu. */
export function PanelTabs({ panels, value, onChange }: Props) {
  const menuId = useId();
  const hasTab = ([panel]: Option<Panel>, index: number) =>
    panels.length <= MAX_TABS + 1 || index < MAX_TABS || panel === value;
  const others = panels.filter((option, index) => !hasTab(option, index));
  return (
    <div id="panel-tabs" className="panel-tabs">
      <SegmentedControl label="Panel" options={panels.filter(hasTab)} value={value} onChange={onChange} />
      {others.length > 0 && (
        <>
          <button popoverTarget={menuId} aria-label="More panels">
            More
          </button>
          <div id={menuId} popover="auto" className="card menu options-menu">
            {others.map(([panel, name]) => (
              <button key={panel} popoverTarget={menuId} onClick={() => onChange(panel)}>
                {name}
              </button>
            ))}
          </div>
        </>
      )}
    </div>
  );
}
