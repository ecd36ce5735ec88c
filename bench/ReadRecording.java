import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordingFile;

/**
 * Reads every event of a recording with the JDK's RecordingFile, and the frames of each distinct stack once. Prints
 * the median CPU seconds of the reading thread after a warm-up, so compiling and garbage collection are not counted.
 */
public final class ReadRecording {
    private static final int WARM_UP = 3;
    static long sink;

    static void read(Path path) throws Exception {
        Set<RecordedStackTrace> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        try (RecordingFile file = new RecordingFile(path)) {
            while (file.hasMoreEvents()) {
                RecordedStackTrace stack = file.readEvent().getStackTrace();
                if (stack == null || !seen.add(stack)) {
                    continue;
                }
                for (RecordedFrame frame : stack.getFrames()) {
                    sink += frame.getMethod().getType().getName().length();
                    sink += frame.getMethod().getName().length() + frame.getLineNumber();
                }
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        double[] seconds = new double[Integer.parseInt(arguments[1])];
        for (int round = -WARM_UP; round < seconds.length; round++) {
            long start = threads.getCurrentThreadCpuTime();
            read(Path.of(arguments[0]));
            seconds[Math.max(round, 0)] = (threads.getCurrentThreadCpuTime() - start) / 1e9;
        }
        Arrays.sort(seconds);
        System.out.println(seconds[seconds.length / 2]);
    }
}
