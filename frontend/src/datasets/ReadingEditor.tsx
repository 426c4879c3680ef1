import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { discardUploads, useOverview, useSaveReading, useUploadFile, type FileSource } from "../api/datasets";
import { useSubmitSpec } from "../api/service";
import type { Dataset, FileOverview, SourceColumn, Upload } from "../api/types";
import { Banner, ErrorBanner, type Tone } from "../components/Banner";
import { Card } from "../components/Card";
import { FileInput, ignoreDoubleClick } from "../components/inputs";
import { Loading } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { truncateMiddle } from "../format";
import { discardDrafts, useDraft } from "../forms/useDraft";
import { ColumnsTable } from "./ColumnsTable";
import { describeContents, getUsualRun, isLog } from "./contents";
import { EarlierReadings } from "./EarlierReadings";
import { FirstStepsTable, PreviewTable } from "./previews";
import { ReadingFields } from "./ReadingFields";
import { getChoiceText, getOptionLabel, NO_COLUMN, translateMessage, type Reading } from "./readingOptions";
import { applyRoles, assignRole, copyReading, findNextQuestion } from "./roles";

const MAX_ANSWERS = 24;
// The question about the observation takes the place of this error.
const NO_OBSERVATION_ERROR = "No column is called 'observation'";

interface Choices {
  reading: Reading;
  /** A second upload, which holds the actions of a sequence. */
  inputs?: Upload;
  /** The dataset whose options were copied, and the roles whose columns this file lacks. */
  copied?: { id: string; lostRoles: string[] };
}

interface Props {
  source: FileSource;
  name: string;
  initial: Reading;
}

/** Shows the start of a file and the episodes that result from it, while the user chooses how it is read. */
export function ReadingEditor({ source, name, initial }: Props) {
  const [choices, setChoices, draft] = useDraft<Choices>(`reading ${source.id}`, { reading: initial });
  const { reading, inputs, copied } = choices;
  const query = useOverview(source, reading, inputs?.id);
  // The last overview stays on the page while another loads, and while an option is invalid.
  const [overview, setOverview] = useState<FileOverview>();
  if (query.data && query.data !== overview) setOverview(query.data);

  const navigate = useNavigate();
  const saveReading = useSaveReading(source);
  // Saving deletes the upload, so Back must not return to this page.
  const submit = useSubmitSpec({ replace: true });
  const save = useMutation({
    mutationFn: async (startsRun: boolean) => {
      const dataset = await saveReading(reading, inputs?.id);
      const environment = { kind: "dataset", id: dataset.id } as const;
      const path =
        startsRun && (await submit.mutateAsync(getUsualRun(environment, dataset.name, dataset.preview).spec));
      discardDrafts(draft.name);
      if (source.collection === "uploads") discardUploads([source.id, inputs?.id]);
      if (!path) await navigate(`/datasets/${dataset.id}`, { replace: true });
    },
  });
  if (!overview) return <Loading error={query.error} height={320} />;

  const change = (changes: Partial<Choices>) => {
    save.reset();
    setChoices({ ...choices, ...changes });
  };
  const setOption = (option: string, value: string | null) => change({ reading: { ...reading, [option]: value } });
  const columns = applyRoles(overview.columns, reading);
  const assign = (column: SourceColumn, role: string | null) =>
    change({ reading: assignRole(reading, columns, column, role) });
  const copy = (dataset: Dataset) => {
    const { reading: earlier, lostRoles } = copyReading(dataset, name, columns);
    change({ reading: earlier, copied: { id: dataset.id, lostRoles } });
  };

  const isUpload = source.collection === "uploads";
  const question = findNextQuestion(columns, reading, isUpload && !copied && Boolean(reading.observation));
  const messages = listMessages(overview, question !== undefined);
  const { preview } = overview;
  const canSave = Boolean(query.data?.preview) && !save.isPending;
  return (
    <>
      <PageHeader title={`How to read ${name}`}>
        {draft.isDirty && <button onClick={draft.discard}>Start again</button>}
        <button disabled={!canSave || !(isUpload || draft.isDirty)} onClick={() => save.mutate(false)}>
          Save as a dataset
        </button>
        <button
          className="primary"
          disabled={!canSave || Boolean(preview?.ambiguity)}
          onClick={() => save.mutate(true)}
        >
          {getUsualRun({ kind: "dataset", id: source.id }, name, preview).label}
        </button>
      </PageHeader>
      <p className="lead" role="status">
        {query.isPending || save.isPending ? "Reading…" : describeResult(query.data)}
        {!isUpload && " Other options create another dataset, and this one is kept for the runs that learned from it."}
      </p>
      <ErrorBanner error={save.error ?? query.error} />
      {question && (
        <Banner tone="info" role="group" aria-label="Next question">
          <strong>{question.text}</strong>
          <div className="row answers">
            {question.candidates.slice(0, MAX_ANSWERS).map((column, index) => (
              <button key={index} onClick={ignoreDoubleClick(() => assign(column, question.role))}>
                {truncateMiddle(column.name, 30)}
              </button>
            ))}
            {question.role !== "observation" && (
              <button onClick={ignoreDoubleClick(() => setOption(question.role, NO_COLUMN))}>
                <em>No column</em>
              </button>
            )}
            {question.candidates.length > MAX_ANSWERS && "The drop-downs below offer the other columns."}
          </div>
        </Banner>
      )}
      {copied?.lostRoles
        .filter((role) => !reading[role])
        .map((role) => (
          <Banner key={role} tone="warning" title="Warning.">
            This file lacks the column that had the role “{getOptionLabel(role)}” in the earlier dataset.
          </Banner>
        ))}
      {messages.map((message) => message.tone !== "info" && renderMessage(message, setOption))}
      <Card
        title="First rows"
        note={columns.length > 0 && "Choose the role of each column. Several columns can form one observation."}
        controls={isUpload && <EarlierReadings columns={columns} chosenId={copied?.id} onChoose={copy} />}
      >
        {columns.length > 0 && <ColumnsTable columns={columns} onAssign={assign} />}
        {overview.lines.length > 0 && <pre>{overview.lines.join("\n")}</pre>}
        {columns.length + overview.lines.length === 0 && <p className="empty">The file has no rows to show.</p>}
      </Card>
      <div className="columns" aria-busy={query.isPending}>
        <Card title={!preview || isLog(preview) ? "Resulting episodes" : "Contents"}>
          {!preview && <p className="empty">They appear here as soon as the file can be read.</p>}
          {preview && <FirstStepsTable preview={preview} />}
          {preview && <PreviewTable preview={preview} />}
        </Card>
        <Card title="Options" note="Only the options that apply to this file are shown.">
          {messages.map((message) => message.tone === "info" && renderMessage(message, setOption))}
          <ReadingFields
            overview={overview}
            reading={reading}
            mentioned={messages.flatMap(({ options }) => options)}
            error={query.error}
            onChange={setOption}
          />
          {isUpload && (overview.format === "sequence" || inputs) && (
            <InputsField inputs={inputs} onChange={(upload) => change({ inputs: upload })} />
          )}
        </Card>
      </div>
    </>
  );
}

function describeResult(overview: FileOverview | undefined): string {
  if (!overview?.preview) return "The file needs your help before it can be read.";
  return `Read this way, the file holds ${describeContents(overview.preview).replace(/^A /, "a ")}.`;
}

/** Returns the reader's error, warnings and notes, in the page's terms. */
function listMessages({ error, preview, format }: FileOverview, hasQuestion: boolean) {
  const translate = (tone: Tone, texts: string[] = []) => texts.map((text) => ({ tone, ...translateMessage(text) }));
  const errors = translate("error", error && !(hasQuestion && error.startsWith(NO_OBSERVATION_ERROR)) ? [error] : []);
  // A table with an unknown suffix and unfamiliar headers is taken for a sequence, which has no columns to choose from.
  if (format === "sequence" && errors[0]?.options.includes("observation")) errors[0].fixes.push(["format", "table"]);
  return [...errors, ...translate("warning", preview?.warnings), ...translate("info", preview?.notes)];
}

/** Renders a message, with a button for each setting that it suggests. */
function renderMessage(
  { tone, text, fixes }: ReturnType<typeof listMessages>[number],
  setOption: (option: string, value: string) => void,
) {
  return (
    <Banner key={text} tone={tone} title={tone === "warning" ? "Warning." : undefined}>
      {text}
      {fixes.length > 0 && (
        <div className="row answers">
          {fixes.map(([option, value], index) => (
            <button key={index} onClick={ignoreDoubleClick(() => setOption(option, value))}>
              {getOptionLabel(option)}: {getChoiceText(option, value)}
            </button>
          ))}
        </div>
      )}
    </Banner>
  );
}

function InputsField({ inputs, onChange }: { inputs: Upload | undefined; onChange(inputs: Upload | undefined): void }) {
  const upload = useUploadFile();
  const remove = () => {
    discardUploads([inputs?.id]);
    onChange(undefined);
  };
  return inputs ? (
    <p className="row wrap">
      The actions come from {inputs.name}. <button onClick={remove}>Remove</button>
    </p>
  ) : (
    <div className="space-above">
      <label className="field">
        File of actions
        <FileInput disabled={upload.isPending} onChoose={(file) => upload.mutate(file, { onSuccess: onChange })} />
      </label>
      <small>If the sequence holds a system's responses to inputs, choose the file of those inputs.</small>
      <ErrorBanner error={upload.error} />
    </div>
  );
}
