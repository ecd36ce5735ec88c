/** A chart as uPlot wants it. */

import uPlot from "uplot";
import type { Chart } from "../api/series";
import { gridEnd, type Range } from "../model/time";
import { formatValue, ticksUpTo } from "../model/units";

const COLORS = [
  "#ee8d4a",
  "#5b93ea",
  "#3cb39e",
  "#a76be0",
  "#d9a514",
  "#e2567a",
  "#22a7cc",
  "#7fa82e",
  "#a8795a",
  "#8490a3",
];

export function lineColor(index: number): string {
  return COLORS[index % COLORS.length] as string;
}

/** `stacked` bars add up, `nested` bars each lie within the one before, and `lines` suit gauges. */
export type Shape = "stacked" | "nested" | "lines";

export interface PlotSpec {
  chart: Chart;
  unit: string;
  shape: Shape;
  dark: boolean;
}

/** What to draw, back to front. Stacked bars all rise from 0, so the tallest goes first. */
function layersOf({ chart, shape }: PlotSpec): { color: string; values: (number | null)[] }[] {
  const layers = chart.lines.map(({ values }, index) => ({ color: lineColor(index), values }));
  if (shape !== "stacked") return layers;
  let below: (number | null)[] = [];
  for (const layer of layers) {
    below = layer.values.map((value, i) => (value ?? 0) + (below[i] ?? 0) || null);
    layer.values = below;
  }
  return layers.reverse();
}

const SECOND = 1000;
const DATE = "\n{YYYY}-{MM}-{DD}";
/** For each tick spacing: its format, then the addition where the year, month, day, hour, minute or second turns. */
const TIME_FORMATS = [
  [86400 * SECOND, "{MM}-{DD}", "\n{YYYY}", null, null, null, null, null, 1],
  [60 * SECOND, "{HH}:{mm}", DATE, null, DATE, null, null, null, 1],
  [SECOND, "{HH}:{mm}:{ss}", DATE, null, DATE, null, null, null, 1],
  [1, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];

export function plotRange({ grid }: Chart): Range {
  return { from: grid.start - grid.step, until: gridEnd(grid) };
}

export function plotInput(spec: PlotSpec): [Omit<uPlot.Options, "width" | "height">, uPlot.AlignedData] {
  const { chart, unit, shape, dark } = spec;
  const { start, step, count } = chart.grid;
  const layers = layersOf(spec);
  const ticks = ticksUpTo(Math.max(0, ...layers.flatMap(({ values }) => values.map((value) => value ?? 0))), unit);
  const { from, until } = plotRange(chart);
  const axis = {
    stroke: dark ? "#98a2b3" : "#667085",
    font: "11px Inter, system-ui, sans-serif",
    ticks: { show: false },
    grid: { stroke: dark ? "#262d38" : "#eceff3", width: 1 },
  };
  const seriesOf = (color: string): uPlot.Series =>
    shape === "lines"
      ? { stroke: color, width: 1.5, spanGaps: true, points: { show: true, size: 4, fill: color } }
      : { fill: color, width: 0, pxAlign: 0, points: { show: false }, paths: barsOf(count) };
  return [
    {
      ms: 1,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 4 } },
      scales: { x: { range: [from, until] }, y: { range: [0, ticks.at(-1) ?? 1] } },
      axes: [
        { ...axis, size: 38, gap: 6, space: 90, values: TIME_FORMATS },
        {
          ...axis,
          size: 68,
          gap: 6,
          show: layers.length > 0,
          splits: ticks,
          values: ticks.map((tick) => formatValue(tick, unit)),
        },
      ],
      series: [{}, ...layers.map(({ color }) => seriesOf(color))],
    },
    [Array.from({ length: count }, (_, i) => start + (i - 0.5) * step), ...layers.map(({ values }) => values)],
  ];
}

/** Left alone, uPlot widens bars to the distance between values, which would misplace sparse data. */
function barsOf(count: number): uPlot.Series.PathBuilder {
  return (plot, ...rest) =>
    uPlot.paths.bars?.({ size: [0.86, (0.86 * plot.bbox.width) / uPlot.pxRatio / count, 1] })(plot, ...rest) ?? null;
}
