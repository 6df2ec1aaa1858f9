import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Does the sort of work that a web service does, for ever. */
public class Service {
    private static final Pattern WANTED = Pattern.compile("[a-e]\\d");

    private static int serve(int round) {
        List<String> rows = IntStream.range(0, 2000)
            .mapToObj(i -> String.format("user-%x", (i * 7919 + round) % 20011))
            .filter(name -> WANTED.matcher(name).find())
            .sorted(Comparator.comparing(String::toUpperCase))
            .collect(Collectors.toList());
        Map<String, Long> counts = rows.stream().collect(
            Collectors.groupingBy(name -> name.substring(0, 6), TreeMap::new, Collectors.counting()));
        return (String.join(",", rows) + counts).length();
    }

    public static void main(String[] arguments) {
        for (int round = 0;; round = (round + serve(round)) % 20011) {
        }
    }
}
