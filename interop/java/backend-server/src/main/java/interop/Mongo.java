package interop;

import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoClients;
import java.util.Arrays;
import org.bson.Document;

/** Stands in for a MongoDB shell. */
public class Mongo {
  /** Takes a URI, a database, and commands as JSON. */
  public static void main(String[] args) {
    try (MongoClient client = MongoClients.create(args[0])) {
      Arrays.stream(args).skip(2).map(Document::parse)
          .forEach(client.getDatabase(args[1])::runCommand);
    }
  }
}
