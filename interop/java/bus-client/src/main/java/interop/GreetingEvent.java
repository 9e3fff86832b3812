package interop;

import org.springframework.cloud.bus.event.Destination;
import org.springframework.cloud.bus.event.RemoteApplicationEvent;

/** An event of the application's own. */
public class GreetingEvent extends RemoteApplicationEvent {
  private static final long serialVersionUID = 1;

  private String text;

  GreetingEvent() {}

  GreetingEvent(Object source, String origin, Destination destination, String text) {
    super(source, origin, destination);
    this.text = text;
  }

  public String getText() {
    return text;
  }
}
