package interop;

import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.Properties;
import java.util.Scanner;

/** Drives the Java Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs. */
public class Main {
  private static final String GROUP = "DEFAULT_GROUP";
  private static final int TIMEOUT_MS = 10_000;
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  /** The arguments are the server's address, the namespace, the user and the password. */
  public static void main(String[] args) throws NacosException {
    Properties settings = new Properties();
    settings.put("serverAddr", args[0]);
    settings.put("namespace", args[1]);
    settings.put("username", args[2]);
    settings.put("password", args[3]);
    ConfigService configs = NacosFactory.createConfigService(settings);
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
