package interop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.config.server.EnableConfigServer;

/** Spring Cloud Config Server with the libraries that its back ends need. */
@SpringBootApplication
@EnableConfigServer
public class Main {
  /** Starts the server; all settings come from the arguments. */
  public static void main(String[] args) {
    SpringApplication.run(Main.class, args);
  }
}
