package interop;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.stereotype.Component;

/** Is built anew at its first use after a refresh, which is when a bad value shows. */
@Component
@RefreshScope
public class Pool {
  private final int workers;

  Pool(@Value("${workers}") int workers) {
    if (workers < 1) {
      throw new IllegalArgumentException("a pool needs at least one worker");
    }
    this.workers = workers;
  }

  /** The size that this pool was built with. */
  public int workers() {
    return workers;
  }
}
