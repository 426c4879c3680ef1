import { parseAsBoolean, parseAsStringLiteral, useQueryStates } from "nuqs";
import { Link } from "react-router";
import { usePresetGuides, usePresets, useSubmitSpec } from "../api/service";
import type { AnySpec } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { Card } from "../components/Card";
import { SegmentedControl, toOptions } from "../components/inputs";
import { formatDuration } from "../format";
import { RunButton } from "../forms/RunButton";
import { GALLERY_TABS, getRunKind } from "../run/kinds";
import { newRunPath } from "../urls";

const NUM_INITIAL_PRESETS = 4;
const VIEW_PARSERS = {
  tab: parseAsStringLiteral(toOptions(GALLERY_TABS).map(([tab]) => tab)).withDefault("machine"),
  showAll: parseAsBoolean.withDefault(false),
};

const getTab = (spec: AnySpec) => (spec.kind === "experiment" ? "experiment" : getRunKind(spec).galleryTab);

/** The presets on the home page, each of which can be run with one click. */
export function PresetGallery() {
  const [{ tab, showAll }, setView] = useQueryStates(VIEW_PARSERS, { urlKeys: { tab: "presets", showAll: "all" } });
  const { data: guides } = usePresetGuides();
  const presets = Object.entries(usePresets().data ?? {}).filter(([, spec]) => getTab(spec) === tab);
  const submit = useSubmitSpec();
  const tabs = (
    <SegmentedControl
      label="Kind of preset"
      options={toOptions(GALLERY_TABS)}
      value={tab}
      onChange={(value) => setView({ tab: value })}
    />
  );
  return (
    <Card title="Or try an example" controls={tabs}>
      <ul className="presets">
        {presets.slice(0, showAll ? undefined : NUM_INITIAL_PRESETS).map(([name, spec]) => (
          <li key={name}>
            <h3>{spec.name}</h3>
            <p className="note">{guides?.[name]?.about}</p>
            <div className="row">
              <span className="muted" title="This is the time on one CPU core.">
                {guides?.[name] && `About ${formatDuration(guides[name].seconds)}`}
              </span>
              <span className="controls">
                <Link
                  to={tab === "experiment" ? "/experiments" : newRunPath({ preset: name })}
                  aria-label={`Adjust ${spec.name}`}
                >
                  Adjust
                </Link>
                <RunButton spec={spec} submit={submit} />
              </span>
            </div>
          </li>
        ))}
      </ul>
      <ErrorBanner error={submit.error} />
      {presets.length > NUM_INITIAL_PRESETS && (
        <button className="subtle" onClick={() => setView({ showAll: !showAll })}>
          {showAll ? "Show fewer" : `Show all ${presets.length}`}
        </button>
      )}
    </Card>
  );
}
