import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface Props {
  label: ComponentChildren;
  /** What a screen reader calls the button, where the label shows only the present choice. */
  name?: string;
  align?: "left" | "right";
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a box below it. Escape, or a click or focus elsewhere, closes it. */
export function Menu({ label, name, align = "left", children }: Props) {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);

  useEffect(() => {
    if (!open) return;
    const listeners = new AbortController();
    const { signal } = listeners;
    const leave = ({ target }: Event) => root.current?.contains(target as Node) || setOpen(false);
    addEventListener("pointerdown", leave, { signal });
    addEventListener("focusin", leave, { signal });
    addEventListener("keydown", ({ key }) => key === "Escape" && close(), { signal });
    return () => listeners.abort();
  });

  function close(): void {
    setOpen(false);
    button.current?.focus();
  }

  return (
    <div class="menu" ref={root}>
      <button type="button" ref={button} aria-label={name} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
      </button>
      {open && <div class={`popup ${align}`}>{children(close)}</div>}
    </div>
  );
}
