import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** A little of everything that a recording can show. usage: Shop ROUNDS, where 0 runs until the input ends. */
public final class Shop {
    static final class Ledger {}

    static final class OutOfStock extends Exception {
        OutOfStock(String message) {
            super(message);
        }
    }

    static final class BrokenTill extends Error {}

    private static final Ledger LEDGER = new Ledger();
    private static final List<byte[]> LEAK = new ArrayList<>();
    private static volatile Object sink;
    private static volatile boolean open = true;

    static void price() {
        long sum = 0;
        for (long end = System.nanoTime() + 15_000_000; System.nanoTime() < end; ) {
            for (int i = 0; i < 100_000; i++) {
                sum = sum * 31 + i;
            }
        }
        sink = sum;
    }

    static void allocate() {
        for (int i = 0; i < 24; i++) {
            sink = new byte[128 << 10];
        }
        if (LEAK.size() < 100) {
            LEAK.add(new byte[64 << 10]);
        }
    }

    static void book() {
        synchronized (LEDGER) {
            LockSupport.parkNanos(2_000_000);
        }
    }

    static void fail() {
        try {
            throw new OutOfStock("card " + System.getProperty("db.password"));
        } catch (OutOfStock expected) {
            sink = new BrokenTill();
        }
    }

    static void exchange(RandomAccessFile file, Socket from, Socket to) throws IOException {
        byte[] order = new byte[100];
        file.seek(0);
        file.write(order);
        file.seek(0);
        file.readFully(order);
        from.getOutputStream().write(order);
        to.getInputStream().readNBytes(order, 0, order.length);
    }

    static void start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        start("clerk", () -> {
            while (open) {
                book();
                LockSupport.parkNanos(500_000);
            }
        });
        if (rounds == 0) {
            start("door", () -> {
                new java.util.Scanner(System.in).hasNextLine();
                open = false;
            });
        }
        System.out.println("open");
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket from = new Socket(listener.getInetAddress(), listener.getLocalPort());
                Socket to = listener.accept();
                RandomAccessFile file = new RandomAccessFile("orders.tmp", "rw")) {
            for (int round = 1; rounds == 0 ? open : round <= rounds; round++) {
                price();
                allocate();
                book();
                fail();
                exchange(file, from, to);
                Thread.sleep(5);
                if (round % 20 == 0) {
                    System.gc();
                }
            }
        }
        open = false;
    }
}
