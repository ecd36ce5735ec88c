/** Requests to the server that sent the page. Paths are relative, so a proxy may put the page under any prefix. */

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Credentials {
  token: string;
  tenant: string;
}

/** Credentials last as long as the browser tab, and never enter the address. */
export function loadCredentials(): Credentials {
  return { token: sessionStorage.getItem("basalt.token") ?? "", tenant: sessionStorage.getItem("basalt.tenant") ?? "" };
}

export function saveCredentials({ token, tenant }: Credentials): void {
  sessionStorage.setItem("basalt.token", token);
  sessionStorage.setItem("basalt.tenant", tenant);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Basalt's errors are Connect's JSON or plain text; a proxy's may be anything. */
async function refusal(response: Response): Promise<ApiError> {
  const type = response.headers.get("Content-Type") ?? "";
  const body = await response.text();
  let message = "";
  if (type.startsWith("application/json")) message = (JSON.parse(body) as { message?: string }).message ?? "";
  else if (type.startsWith("text/plain")) message = body.trim();
  return new ApiError(response.status, message || `The server answered ${response.status} ${response.statusText}`);
}

export type Params = Record<string, string | number | string[]>;

export async function request(path: string, params: Params, init: RequestInit): Promise<Response> {
  const url = new URL(path, document.baseURI);
  for (const [key, values] of Object.entries(params)) {
    for (const value of [values].flat()) url.searchParams.append(key, String(value));
  }
  const { token, tenant } = loadCredentials();
  const headers = new Headers(init.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (tenant) headers.set("X-Scope-OrgID", tenant);

  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

/** Calls one of Basalt's own routes. */
export async function get<T>(route: string, params: Params, signal: AbortSignal): Promise<T> {
  return (await request(`basalt/v1/${route}`, params, { signal })).json();
}

/** Calls a method of Pyroscope's query service. Replies leave out defaults, and give 64-bit numbers as strings. */
export async function call<T>(method: string, message: object, signal: AbortSignal): Promise<T> {
  const headers = { "Content-Type": "application/json", Accept: "application/json; allow-utf8-labelnames=true" };
  const init = { method: "POST", headers, body: JSON.stringify(message), signal };
  return (await request(`querier.v1.QuerierService/${method}`, {}, init)).json();
}
