import { formatPoints, formatShare } from "../model/units";
import type { Layout } from "./layout";
import { type Frame, isRemainder } from "./tree";

export interface Formats {
  value: (value: number) => string;
  baseValue?: (value: number) => string;
}

/** The content of a frame's tooltip. */
export function FrameDetails({ frame, layout, formats }: { frame: Frame; layout: Layout; formats: Formats }) {
  const { value, baseValue } = formats;
  const row = (title: string, amount: number, baseAmount: number) => (
    <tr>
      <th>{title}</th>
      {baseValue && <td>{baseValue(baseAmount)}</td>}
      {baseValue && <td class="muted">{formatShare(layout.baseShare(baseAmount))} →</td>}
      <td>{value(amount)}</td>
      <td class="muted">{formatShare(layout.share(amount))}</td>
      {baseValue && <td>{formatPoints(layout.share(amount) - layout.baseShare(baseAmount))}</td>}
    </tr>
  );
  return (
    <>
      <div class="code">{frame.name}</div>
      <table>
        <tbody>
          {row("Total", frame.total, frame.baseTotal)}
          {row("Self", frame.self, frame.baseSelf)}
        </tbody>
      </table>
      {isRemainder(frame) && <div class="muted">Frames too small for this zoom. Click to zoom in on their caller.</div>}
    </>
  );
}
