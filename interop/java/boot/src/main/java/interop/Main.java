package interop;

import java.io.File;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.DefaultResourceLoader;
import org.springframework.core.io.FileSystemResource;
import org.springframework.core.io.Resource;
import tools.jackson.databind.json.JsonMapper;

/** Starts Spring Boot once for each case, and writes down the effective values. */
public class Main {
  record Case(
      String directory, List<String> arguments, Map<String, Object> variables, List<String> keys) {}

  /** Reads the cases from the first file and writes the results to the second. */
  public static void main(String[] args) throws IOException {
    JsonMapper json = new JsonMapper();
    List<Case> cases = List.of(json.readValue(new File(args[0]), Case[].class));
    json.writeValue(new File(args[1]), cases.stream().map(Main::outcome).toList());
  }

  private static Map<String, Object> outcome(Case given) {
    StandardEnvironment environment = new StandardEnvironment();
    String name = StandardEnvironment.SYSTEM_ENVIRONMENT_PROPERTY_SOURCE_NAME;
    environment
        .getPropertySources()
        .replace(name, new SystemEnvironmentPropertySource(name, given.variables()));
    SpringApplication application = new SpringApplication(new Rooted(given), Main.class);
    application.setEnvironment(environment);
    application.setRegisterShutdownHook(false);
    try (var context = application.run(given.arguments().toArray(String[]::new))) {
      return values(context.getEnvironment(), given.keys());
    } catch (RuntimeException failure) {
      return Map.of("error", failure.toString());
    }
  }

  private static Map<String, Object> values(Environment environment, List<String> keys) {
    Map<String, Object> values = new LinkedHashMap<>();
    String[] active = environment.getActiveProfiles();
    values.put("profiles", active.length > 0 ? active : environment.getDefaultProfiles());
    keys.forEach(key -> values.put(key, environment.getProperty(key)));
    Binder binder = Binder.get(environment);
    values.put("hosts", binder.bind("hosts", Bindable.listOf(String.class)).orElse(List.of()));
    values.put(
        "seen", binder.bind("seen", Bindable.mapOf(String.class, String.class)).orElse(Map.of()));
    return values;
  }

  /** A JVM has one working directory and one class path, so each case gets folders for both. */
  private static final class Rooted extends DefaultResourceLoader {
    private final String directory;

    Rooted(Case given) {
      directory = given.directory();
    }

    @Override
    public Resource getResource(String location) {
      if (location.startsWith("classpath:")) {
        return new FileSystemResource(directory + "/jar/" + location.substring(10));
      }
      String path = location.replaceFirst("^file:", "");
      return new FileSystemResource(path.startsWith("/") ? path : directory + "/run/" + path);
    }
  }
}
