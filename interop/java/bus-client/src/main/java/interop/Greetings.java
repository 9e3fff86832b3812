package interop;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.cloud.bus.ServiceMatcher;
import org.springframework.cloud.bus.jackson.RemoteApplicationEventScan;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Sends greetings over the bus and lists those that it saw. */
@RestController
@RemoteApplicationEventScan
public class Greetings {
  private final ApplicationEventPublisher publisher;
  private final ServiceMatcher self;
  private final List<String> seen = new CopyOnWriteArrayList<>();

  Greetings(ApplicationEventPublisher publisher, ServiceMatcher self) {
    this.publisher = publisher;
    this.self = self;
  }

  @PostMapping("/greetings")
  void send(@RequestParam String to, @RequestParam String text) {
    publisher.publishEvent(new GreetingEvent(this, self.getBusId(), () -> to, text));
  }

  @GetMapping("/greetings")
  List<String> seen() {
    return seen;
  }

  @GetMapping("/bus-id")
  String id() {
    return self.getBusId();
  }

  @EventListener
  void receive(GreetingEvent event) {
    seen.add(event.getText());
  }
}
