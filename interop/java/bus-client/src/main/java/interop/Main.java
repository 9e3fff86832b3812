package interop;

import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.context.scope.refresh.RefreshScopeRefreshedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A stock Spring Boot service that tells what it runs on and how often it was refreshed. */
@SpringBootApplication
@RestController
public class Main {
  private final Environment environment;
  private final Pool pool;
  private final AtomicInteger refreshes = new AtomicInteger();

  Main(Environment environment, Pool pool) {
    this.environment = environment;
    this.pool = pool;
  }

  @GetMapping("/work")
  int work() {
    return pool.workers();
  }

  @GetMapping("/property/{key}")
  String property(@PathVariable String key) {
    return environment.getProperty(key, "unset");
  }

  @GetMapping("/refreshes")
  int refreshes() {
    return refreshes.get();
  }

  @EventListener(RefreshScopeRefreshedEvent.class)
  void refreshed() {
    refreshes.incrementAndGet();
  }

  /** Starts the application; all settings come from the arguments. */
  public static void main(String[] args) {
    SpringApplication.run(Main.class, args);
  }
}
