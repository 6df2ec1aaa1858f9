import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Random;

/** Searches articles. Finding duplicates takes quadratic time. Usage: Search.java PORT */
public class Search {
    static int rank() {
        return new Random().ints(20000).sorted().toArray()[0];
    }

    static int countDuplicates(int[] articles) {
        int count = 0;
        for (int one : articles)
            for (int other : articles)
                count += one % 1009 == other % 1009 ? 1 : 0;
        return count;
    }

    static void answer(HttpExchange exchange) throws IOException {
        boolean merges = exchange.getRequestURI().getPath().equals("/merge");
        int result = merges ? countDuplicates(new Random().ints(8000).toArray()) : rank();
        exchange.getResponseHeaders().add("Result", String.valueOf(result));
        exchange.sendResponseHeaders(200, -1);
        exchange.close();
    }

    public static void main(String[] words) throws IOException {
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(words[0])), 0);
        server.createContext("/", Search::answer);
        server.start();
    }
}
