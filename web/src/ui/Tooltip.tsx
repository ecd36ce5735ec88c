import type { ComponentChildren } from "preact";

export interface Point {
  x: number;
  y: number;
}

const OFFSET = 14;

/** Opens from a point of the window towards the window's middle, so that it never leaves it. */
export function Tooltip({ at, children }: { at: Point; children: ComponentChildren }) {
  const { clientWidth, clientHeight } = document.documentElement;
  const style = {
    ...(at.x < clientWidth / 2 ? { left: at.x + OFFSET } : { right: clientWidth - at.x + OFFSET }),
    ...(at.y < clientHeight - 160 ? { top: at.y + OFFSET } : { bottom: clientHeight - at.y + OFFSET }),
  };
  return (
    <div class="tooltip" role="status" style={style}>
      {children}
    </div>
  );
}
