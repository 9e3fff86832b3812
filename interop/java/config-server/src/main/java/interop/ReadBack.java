package interop;

import java.io.IOException;
import java.io.StringReader;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.yaml.snakeyaml.Yaml;

/** Tells what Java's own parsers make of a merged view. */
@RestController
class ReadBack {
  @PostMapping("/read-back/yaml")
  Object[] yaml(@RequestBody String text) {
    return new Object[] {new Yaml().load(text)};
  }

  @PostMapping("/read-back/properties")
  Map<Object, Object> properties(@RequestBody String text) throws IOException {
    Map<Object, Object> inOrder = new LinkedHashMap<>();
    new Properties() {
      @Override
      public synchronized Object put(Object key, Object value) {
        return inOrder.put(key, value);
      }
    }.load(new StringReader(text));
    return inOrder;
  }
}
