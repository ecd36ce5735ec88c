import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../api/http";
import { type Stored, uploadFile } from "../api/upload";

export interface Uploads {
  send: (files: File[]) => Promise<void>;
  /** The name of the file on its way. */
  sending: string | undefined;
  failures: string[];
  dismiss: () => void;
}

/** Sends files one after another, and reports the last one stored. */
export function useUploads(onStored: (stored: Stored) => void): Uploads {
  const [sending, setSending] = useState<string>();
  const [failures, setFailures] = useState<string[]>([]);
  async function send(files: File[]): Promise<void> {
    let last: Stored | undefined;
    setFailures([]);
    for (const file of files) {
      setSending(file.name);
      try {
        const stored = await uploadFile(file);
        if (stored.metrics.length === 0) throw new Error("the file holds no samples");
        last = stored;
      } catch (error) {
        setFailures((earlier) => [...earlier, `${file.name}: ${messageOf(error)}`]);
      }
    }
    setSending(undefined);
    if (last) onStored(last);
  }
  return { send, sending, failures, dismiss: () => setFailures([]) };
}

export function UploadButton({
  uploads,
  label,
  class: extra = "",
}: {
  uploads: Uploads;
  label: string;
  class?: string;
}) {
  return (
    <label class={`button ${extra}`}>
      {label}
      <input
        type="file"
        class="unseen"
        multiple
        onChange={({ currentTarget: input }) => {
          void uploads.send([...(input.files ?? [])]);
          input.value = "";
        }}
      />
    </label>
  );
}

/** Makes the whole window take dropped files, and tells how uploads are going. */
export function DropZone({ uploads }: { uploads: Uploads }) {
  const [over, setOver] = useState(false);
  useEffect(() => {
    const listeners = new AbortController();
    const { signal } = listeners;
    const onDragOver = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(true);
    };
    const onDrop = (event: DragEvent): void => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      setOver(false);
      void uploads.send([...event.dataTransfer.files]);
    };
    addEventListener("dragover", onDragOver, { signal });
    addEventListener("dragleave", (event) => event.relatedTarget || setOver(false), { signal });
    addEventListener("drop", onDrop, { signal });
    return () => listeners.abort();
  }, [uploads]);

  return (
    <>
      {over && <div class="drop">Drop to upload</div>}
      <div class="toasts">
        {uploads.sending && <p role="status">Uploading {uploads.sending}…</p>}
        {uploads.failures.map((failure) => (
          <p class="error" role="alert" key={failure}>
            {failure}
            <button type="button" class="plain" aria-label="Dismiss" onClick={uploads.dismiss}>
              ×
            </button>
          </p>
        ))}
      </div>
    </>
  );
}
