package interop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A stock Spring Boot application that tells what its configuration is. */
@SpringBootApplication
@RestController
public class Main {
  private final Environment environment;

  Main(Environment environment) {
    this.environment = environment;
  }

  @GetMapping("/property/{key}")
  String property(@PathVariable String key) {
    return environment.getProperty(key, "unset");
  }

  /** Starts the application; all settings come from the arguments. */
  public static void main(String[] args) {
    SpringApplication.run(Main.class, args);
  }
}
