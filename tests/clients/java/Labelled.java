import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** Runs the shop under a dynamic label of Pyroscope's agent. */
public final class Labelled {
    public static void main(String[] arguments) throws Exception {
        Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/pay"), () -> {
            Shop.main(arguments);
            return null;
        });
    }
}
