import java.lang.management.ManagementFactory;
import javax.management.ObjectName;

/** For each line of input, spins in a method and then runs Compiler.perfmap, as jcmd would. */
public class Spin {
    static long sum;

    static void hot() {
        for (int i = 1; i < 100000; i++) {
            sum = sum % i + i;
        }
    }

    public static void main(String[] arguments) throws Exception {
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        System.out.println("ready");
        while (System.in.read() >= 0) {
            for (int i = 0; i < 500; i++) {
                hot();
            }
            ManagementFactory.getPlatformMBeanServer().invoke(commands, "compilerPerfmap", null, null);
            System.out.println("done");
        }
    }
}
