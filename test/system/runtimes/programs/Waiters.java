import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that each wait in one way for good. A method is named for its kind of wait. */
public class Waiters {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    interface Task { void run() throws Exception; }

    static void lock_monitor() { synchronized (monitor) {} }
    static void lock_reentrant() { lock.lock(); }
    static void lock_semaphore() throws Exception { new Semaphore(0).acquire(); }
    static void idle_queue() throws Exception { new LinkedBlockingQueue<Object>().take(); }
    static void idle_wait() throws Exception { Object o = new Object(); synchronized (o) { o.wait(); } }
    static void other_future() throws Exception { new CompletableFuture<Object>().get(); }
    static void sleep_for_good() throws Exception { Thread.sleep(Long.MAX_VALUE); }

    static void start(Task task) {
        new Thread(() -> {
            try { task.run(); } catch (Exception e) { throw new RuntimeException(e); }
        }).start();
    }

    public static void main(String[] words) throws Exception {
        Executors.newFixedThreadPool(1).submit(() -> {}).get();
        new ForkJoinPool(1).submit(() -> {}).get();
        lock.lock();
        synchronized (monitor) {
            start(Waiters::lock_monitor);
            start(Waiters::lock_reentrant);
            start(Waiters::lock_semaphore);
            start(Waiters::idle_queue);
            start(Waiters::idle_wait);
            start(Waiters::other_future);
            sleep_for_good();
        }
    }
}
