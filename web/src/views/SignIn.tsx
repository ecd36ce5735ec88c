import { loadCredentials, saveCredentials } from "../api/http";
import { ErrorMessage } from "../ui/Panel";

/** `refusal` is the server's answer to the credentials in use, if it refused them. */
export function SignIn({ refusal, onDone }: { refusal: unknown; onDone: () => void }) {
  const { token, tenant } = loadCredentials();
  return (
    <form
      class="card narrow stack"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        saveCredentials({ token: String(form.get("token")).trim(), tenant: String(form.get("tenant")).trim() });
        onDone();
      }}
    >
      <h1>Sign in</h1>
      {token || tenant ? <ErrorMessage error={refusal} /> : <p>This server needs a token, a tenant, or both.</p>}
      <label>
        Token <input name="token" type="password" autocomplete="off" pattern="[ -~]*" defaultValue={token} />
      </label>
      <label>
        Tenant <input name="tenant" placeholder="unless the token names one" pattern="[ -~]*" defaultValue={tenant} />
      </label>
      <button type="submit" class="primary">
        Continue
      </button>
      <p class="muted">They are kept until this tab closes.</p>
    </form>
  );
}
