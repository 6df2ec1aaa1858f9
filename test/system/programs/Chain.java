/** Each method has one caller. */
public class Chain {
    static long sum;

    static long leaf(long x) {
        for (int i = 0; i < 200; i++)
            x = x * 31 + i;
        return x;
    }

    static long inner(long x) { return leaf(x) + 1; }

    static synchronized long outer(long x) { return inner(x) + 1; }

    public static void main(String[] words) {
        for (int i = 0; i < 5000000; i++)
            sum += outer(sum);
    }
}
