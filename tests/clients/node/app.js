// Burns CPU in two labelled requests under the official Node SDK, and prints each request's span ID.
import { randomBytes } from "node:crypto";
import Pyroscope from "@pyroscope/nodejs";

const kept = [];

function burn() {
  const began = process.cpuUsage();
  while (process.cpuUsage(began).user < 500_000) {
    kept.push(Array.from({ length: 10_000 }, (_, i) => Math.sqrt(i)).sort().slice(9_000));
  }
}

function checkout() {
  burn();
}

function search() {
  burn();
}

Pyroscope.init({
  appName: "node-shop",
  serverAddress: process.argv[2],
  tags: { region: "eu" },
  wall: { collectCpuTime: true },
});
Pyroscope.start();
for (const work of [checkout, search]) {
  const spanId = randomBytes(8).toString("hex");
  Pyroscope.wrapWithLabels({ route: work.name, span_id: spanId }, work);
  console.log(work.name, spanId);
}
await Pyroscope.stop();
