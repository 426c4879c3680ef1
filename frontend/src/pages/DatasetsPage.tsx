import { useState } from "react";
import { useGymEnvironments } from "../api/datasets";
import { ErrorBanner } from "../components/Banner";
import { Card } from "../components/Card";
import { namesToOptions, Select } from "../components/inputs";
import { PageHeader } from "../components/PageHeader";
import { DatasetList } from "../datasets/DatasetList";
import { StartRunButtons } from "../datasets/StartRunButtons";
import { UploadCard } from "../datasets/UploadCard";

/** The page for the user's own systems: uploaded files and Gymnasium environments. */
export function DatasetsPage() {
  return (
    <>
      <PageHeader title="Your systems" />
      <p className="lead">Learn from your own log, model or Gymnasium environment.</p>
      <UploadCard />
      <DatasetList />
      <GymnasiumCard />
    </>
  );
}

function GymnasiumCard() {
  const { data: ids, error } = useGymEnvironments();
  const [selectedId, setSelectedId] = useState<string>();
  const id = selectedId ?? ids?.[0];
  return (
    <Card title="Gymnasium">
      <ErrorBanner error={error} />
      {ids?.length === 0 && (
        <p className="note">
          No package is enabled. To enable one, start the service with a setting such as{" "}
          <code>UNIFILAR_GYM_PACKAGES=gymnasium</code>.
        </p>
      )}
      {ids && id && (
        <div className="row">
          <Select label="Environment" options={namesToOptions(ids)} value={id} onChange={setSelectedId} />
          <StartRunButtons environment={{ kind: "gymnasium", id }} name={id} />
        </div>
      )}
    </Card>
  );
}
