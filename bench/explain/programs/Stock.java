import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Executors;

/** A warehouse's stock, behind one monitor. */
public class Stock {
    private final TreeMap<Integer, Integer> shelves = new TreeMap<>();
    private final Random random = new Random();

    synchronized int reserve() {
        for (int i = 0; i < 8000; i++)
            shelves.merge(random.nextInt(50000), 1, Integer::sum);
        return shelves.size();
    }

    synchronized int audit() {
        try {
            Thread.sleep(900);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
        return shelves.size();
    }

    void answer(HttpExchange exchange) throws IOException {
        int count = exchange.getRequestURI().getPath().equals("/audit") ? audit() : reserve();
        exchange.getResponseHeaders().add("Count", String.valueOf(count));
        exchange.sendResponseHeaders(200, -1);
        exchange.close();
    }

    public static void main(String[] words) throws IOException {
        var server = HttpServer.create(new InetSocketAddress(words[0], Integer.parseInt(words[1])), 0);
        server.createContext("/", new Stock()::answer);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
