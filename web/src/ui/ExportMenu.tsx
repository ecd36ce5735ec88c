import { useState } from "preact/hooks";
import type { Selection } from "../api/selection";
import { EXPORT_EXTENSIONS, type ExportFormat, fetchExport } from "../api/stacks";
import { Menu } from "./Menu";
import { ErrorMessage } from "./Panel";

const TITLES: Record<ExportFormat, string> = { pprof: "pprof", folded: "Folded text", svg: "SVG" };

/** A plain link could not carry the token, so the file is fetched first. */
async function download(selection: Selection, format: ExportFormat, stem: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await fetchExport(selection, format));
  link.download = `${stem}.${EXPORT_EXTENSIONS[format]}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function ExportMenu({ selection, stem }: { selection: Selection; stem: string }) {
  const [error, setError] = useState<unknown>();
  return (
    <Menu label="Export ▾" align="right">
      {(close) => (
        <div class="choices">
          {(Object.keys(TITLES) as ExportFormat[]).map((format) => (
            <button
              type="button"
              key={format}
              onClick={() => {
                setError(undefined);
                download(selection, format, stem).then(close, setError);
              }}
            >
              {TITLES[format]}
            </button>
          ))}
          {error !== undefined && <ErrorMessage error={error} />}
        </div>
      )}
    </Menu>
  );
}
