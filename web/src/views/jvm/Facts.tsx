import { fetchTree } from "../../api/stacks";
import { FACTS } from "../../model/jvm";
import { describeMetric } from "../../model/metrics";
import { Panel } from "../../ui/Panel";
import { useQuery } from "../../ui/useQuery";
import type { ViewProps } from "../context";
import { MissingEvents } from "./MissingEvents";

/** The JVM's version, flags and recording settings, which are stored as stacks of group, name and value. */
export function Facts({ selection, inventory }: ViewProps) {
  const facts = { ...selection, metric: describeMetric(FACTS, inventory.catalog) };
  const query = useQuery((signal) => fetchTree(facts, [], signal), [facts]);
  return (
    <Panel title="Configuration" note="most events are recorded only above the thresholds under Setting" query={query}>
      {({ root }) =>
        root.children.length === 0 ? (
          <MissingEvents events={["JVMInformation", "GCConfiguration", "ActiveSetting"]} />
        ) : (
          root.children.map((group) => (
            <details key={group.name}>
              <summary>{group.name}</summary>
              <dl class="code">
                {group.children.flatMap(({ name, children }) => [
                  <dt key={name}>{name}</dt>,
                  <dd key={`${name}=`}>{children.map((value) => value.name).join(", ")}</dd>,
                ])}
              </dl>
            </details>
          ))
        )
      }
    </Panel>
  );
}
