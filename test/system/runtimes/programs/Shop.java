package com.shop;

import java.util.concurrent.locks.LockSupport;

/**
 * Each thread prints its name and its own stack trace, and then spins or waits in a call from that
 * very line. It all ends with the input.
 */
public class Shop {
    static final Object LOCK = new Object();
    static long sum;

    static long price(long x) {
        for (int i = 0; i < 20; i++)
            x = x * 31 + i;
        return x;
    }

    /** Its callee is inlined, and calls what is too long for that. */
    static void total(boolean tells) {
        discount(tells);
    }

    static void discount(boolean tells) {
        sum += tells ? tell() : Long.toString(price(sum), 7).length();
    }

    static int tell() {
        StringBuilder line = new StringBuilder(Thread.currentThread().getName());
        StackTraceElement[] trace = new Throwable().getStackTrace();
        for (int i = 1; i < trace.length; i++)
            line.append(" " + trace[i].getClassName() + "." + trace[i].getMethodName() + ":"
                        + Math.max(trace[i].getLineNumber(), 0));
        System.out.println(line);
        return 0;
    }

    static native void throughC();

    /** Called from C. */
    static void calledBack() {
        Runnable lambda = () -> {
            for (boolean first = true;; first = false)
                total(first);
        };
        lambda.run();
    }

    static void park() {
        for (tell();;) LockSupport.park();
    }

    static void block() {
        tell(); synchronized (LOCK) { sum++; }
    }

    static void start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] words) throws Exception {
        System.load(words[0]);
        synchronized (LOCK) {
            start("parked", Shop::park);
            start("blocked", Shop::block);
            start("busy", Shop::throughC);
            System.in.read();
        }
    }
}
