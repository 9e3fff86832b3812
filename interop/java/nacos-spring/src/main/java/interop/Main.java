package interop;

import java.util.stream.Collectors;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.client.discovery.DiscoveryClient;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A stock Spring Cloud Alibaba application with a refreshable bean, which lists its peers. */
@SpringBootApplication
public class Main {
  @RefreshScope
  @RestController
  static class Greeter {
    private final String greeting;

    Greeter(@Value("${greeting}") String greeting) {
      this.greeting = greeting;
    }

    @GetMapping("/greeting")
    String greeting() {
      return greeting;
    }
  }

  @RestController
  static class Peers {
    private final DiscoveryClient discovery;

    Peers(DiscoveryClient discovery) {
      this.discovery = discovery;
    }

    @GetMapping("/peers")
    String ports() {
      return discovery.getInstances("app-mesh").stream()
          .map(instance -> String.valueOf(instance.getPort()))
          .collect(Collectors.joining(","));
    }
  }

  /** Starts the application; all settings come from the arguments. */
  public static void main(String[] args) {
    SpringApplication.run(Main.class, args);
  }
}
