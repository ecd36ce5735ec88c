import { request } from "./http";

export interface Stored {
  service: string;
  metrics: string[];
  from: number;
  until: number;
}

/** The file's name without its extensions, in the characters that a service name allows. */
function serviceNameFor(file: File): string {
  const stem = file.name.replace(/(\.(gz|pb|pprof|prof|jfr|json|speedscope|folded|collapsed|txt))+$/i, "");
  return stem.replace(/[^\w.-]+/g, "_") || "upload";
}

/** The server tells the format from the content. */
export async function uploadFile(file: File): Promise<Stored> {
  const init = { method: "POST", body: file, headers: { "Content-Type": "application/octet-stream" } };
  return (await request("ingest", { format: "auto", name: serviceNameFor(file) }, init)).json();
}
