import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.stream.LongStream;

/** Keeps 16 MiB of native memory, and gives the JIT compiler, the collector and a thread pool work to do. */
public class NativeBuffers {
  static final ArrayList<ByteBuffer> kept = new ArrayList<>();

  public static void main(String[] arguments) {
    for (int i = 0; i < 16; i++) kept.add(ByteBuffer.allocateDirect(1 << 20));
    long sum = LongStream.range(0, 1_000_000).parallel().mapToObj(Long::toString).mapToLong(Long::parseLong).sum();
    System.gc();
    System.out.println(sum + " " + kept.size());
  }
}
