import { useEffect, useState } from "preact/hooks";
import { ApiError, loadCredentials, saveCredentials } from "./api/http";
import { fetchInventory } from "./api/metadata";
import type { Stored } from "./api/upload";
import { defaultMetric } from "./model/metrics";
import { isIdFilter } from "./model/selector";
import { parseState, type State, showRange, VIEWS, type View } from "./model/state";
import { padded } from "./model/time";
import { ErrorMessage } from "./ui/Panel";
import { DarkContext, useTheme } from "./ui/theme";
import { DropZone, UploadButton, useUploads } from "./ui/Uploads";
import { EpochContext, useQuery } from "./ui/useQuery";
import { type Update, useUrlState } from "./ui/useUrlState";
import { SignIn } from "./views/SignIn";
import { Welcome } from "./views/Welcome";
import { Workspace } from "./views/Workspace";

const EMPTY_SERVER_POLL_MS = 3000;

function Tabs({ state, update }: { state: State; update: Update }) {
  function open(view: View): void {
    // A comparison starts from what was on screen, on both sides.
    const baseFilters = state.filters.filter(({ name }) => !isIdFilter(name));
    const baseline = view === "compare" && state.baseFilters.length === 0 ? { baseFilters } : {};
    update({ view, zoom: [], ...baseline });
  }
  return (
    <nav>
      {(Object.keys(VIEWS) as View[]).map((view) => (
        <button type="button" key={view} aria-current={view === state.view && "page"} onClick={() => open(view)}>
          {VIEWS[view]}
        </button>
      ))}
    </nav>
  );
}

export function App() {
  const [state, update] = useUrlState();
  const [dark, toggleTheme] = useTheme();
  const [epoch, setEpoch] = useState(0);
  const refresh = (): void => setEpoch((count) => count + 1);
  const { data: loaded, error } = useQuery(
    async (signal) => ({ inventory: await fetchInventory(signal), epoch }),
    [epoch],
  );
  const empty = loaded?.inventory.services.size === 0;
  const refused = error instanceof ApiError && (error.status === 401 || error.status === 403);
  const { token, tenant } = loadCredentials();

  const uploads = useUploads((stored: Stored) => {
    const shown = { service: stored.service, metric: defaultMetric(stored.metrics), ...showRange(padded(stored)) };
    update({ ...parseState(""), ...shown });
    refresh();
  });

  useEffect(() => {
    if (!empty) return;
    const timer = setInterval(() => setEpoch((count) => count + 1), EMPTY_SERVER_POLL_MS);
    return () => clearInterval(timer);
  }, [empty]);

  useEffect(() => {
    document.title = state.service ? `${state.service} · Basalt` : "Basalt";
  }, [state.service]);

  function signOut(): void {
    saveCredentials({ token: "", tenant: "" });
    refresh();
  }

  return (
    <DarkContext.Provider value={dark}>
      <header class="top">
        <a class="brand" href="./">
          <img src="icon.svg" alt="" /> Basalt
        </a>
        {loaded && !empty && <Tabs state={state} update={update} />}
        <span class="spacer" />
        {loaded && <UploadButton uploads={uploads} label="Upload" />}
        {(token || tenant) && (
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        )}
        <button type="button" onClick={toggleTheme}>
          {dark ? "Light" : "Dark"}
        </button>
      </header>
      <main class={state.view}>
        {refused && <SignIn refusal={error} onDone={refresh} />}
        {error !== undefined && !refused && (
          <div class="card narrow stack">
            <ErrorMessage error={error} />
            <button type="button" onClick={refresh}>
              Try again
            </button>
          </div>
        )}
        {empty && <Welcome uploads={uploads} />}
        {loaded && !empty && (
          <EpochContext.Provider value={loaded.epoch}>
            <Workspace state={state} update={update} inventory={loaded.inventory} onRefresh={refresh} />
          </EpochContext.Provider>
        )}
      </main>
      <DropZone uploads={uploads} />
    </DarkContext.Provider>
  );
}
