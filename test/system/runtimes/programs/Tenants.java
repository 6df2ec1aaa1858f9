import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads one class again and again, under a new name each time, and unloads the last. So its methods
 * and their code take each other's addresses. The thread that runs a class has that class's name.
 */
public class Tenants extends ClassLoader {
    static Runnable load(String name) throws Exception {
        try (InputStream in = Tenants.class.getResourceAsStream("Tenant0000.class")) {
            String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            byte[] bytes = text.replace("Tenant0000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> loaded = new Tenants().defineClass(name, bytes, 0, bytes.length);
            java.lang.reflect.Constructor<?> make = loaded.getDeclaredConstructor();
            make.setAccessible(true);
            return (Runnable) make.newInstance();
        }
    }

    static void run(int number, long milliseconds) throws Exception {
        String name = "Tenant" + number;
        Thread thread = new Thread(load(name), name);
        thread.start();
        Thread.sleep(milliseconds);
        thread.interrupt();
        thread.join();
    }

    public static void main(String[] words) throws Exception {
        for (int number = 1000; number < 9999 && System.in.available() == 0; number++) {
            run(number, 40);
            System.gc();
            System.out.println(number);
        }
        run(9999, Long.MAX_VALUE);
    }
}

class Tenant0000 implements Runnable {
    long sum;

    void hot() {
        for (int i = 0; i < 1000; i++)
            sum = sum * 31 + i;
    }

    public void run() {
        while (!Thread.interrupted())
            hot();
    }
}
