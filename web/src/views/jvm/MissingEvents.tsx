/** Names the recording settings that would fill an empty panel. */
export function MissingEvents({ events }: { events: string[] }) {
  return (
    <div class="empty">
      <p>Nothing recorded in this range. If it did happen, the recording needs:</p>
      <pre>{events.map((event) => `jdk.${event}#enabled=true`).join("\n")}</pre>
    </div>
  );
}
