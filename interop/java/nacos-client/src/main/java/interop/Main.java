package interop;

import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.Properties;
import java.util.Scanner;
import java.util.stream.Collectors;

/** Drives the Java Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs. */
public class Main {
  private static final String GROUP = "DEFAULT_GROUP";
  private static final int TIMEOUT_MS = 10_000;
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  private static final Properties SETTINGS = new Properties();
  private static NamingService naming;

  /** The arguments are the server's address, the namespace, the user and the password. */
  public static void main(String[] args) throws NacosException {
    SETTINGS.put("serverAddr", args[0]);
    SETTINGS.put("namespace", args[1]);
    SETTINGS.put("username", args[2]);
    SETTINGS.put("password", args[3]);
    ConfigService configs = NacosFactory.createConfigService(SETTINGS);
    Scanner input = new Scanner(System.in, StandardCharsets.UTF_8);
    while (input.hasNextLine()) {
      try {
        OUT.println("> ok " + obey(configs, input.nextLine().split(" ", 3)));
      } catch (NacosException e) {
        OUT.println("> error " + e);
      }
    }
    System.exit(0);
  }

  private static Object obey(ConfigService configs, String[] words) throws NacosException {
    String dataId = words[1];
    return switch (words[0]) {
      case "get" -> Objects.toString(configs.getConfig(dataId, GROUP, TIMEOUT_MS), "");
      case "publish" -> configs.publishConfig(dataId, GROUP, words[2]);
      case "remove" -> configs.removeConfig(dataId, GROUP);
      case "listen" -> {
        configs.addListener(dataId, GROUP, new Reporter());
        yield true;
      }
      case "register" -> {
        naming = NacosFactory.createNamingService(SETTINGS);
        naming.registerInstance(words[1], "127.0.0.1", Integer.parseInt(words[2]));
        yield true;
      }
      case "find" ->
          naming.selectInstances(words[1], true).stream()
              .map(instance -> String.valueOf(instance.getPort()))
              .collect(Collectors.joining(","));
      default -> throw new IllegalArgumentException(words[0]);
    };
  }

  private static class Reporter extends AbstractListener {
    @Override
    public void receiveConfigInfo(String content) {
      OUT.println("> heard " + Objects.toString(content, ""));
    }
  }
}
