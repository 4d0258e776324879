import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** Does what kafka-acls.sh does, for several commands in one JVM: BROKERS COMMAND... */
public final class AddAcls {
  private AddAcls() {}

  public static void main(String[] arguments) throws Exception {
    List<AclBinding> bindings = new ArrayList<>();
    for (String command : List.of(arguments).subList(1, arguments.length)) {
      List<String> words = List.of(command.split(" "));
      int at = words.indexOf("--allow-principal");
      ResourceType type = ResourceType.fromString(words.get(at + 2).substring(2).replace('-', '_'));
      PatternType pattern = words.contains("prefixed") ? PatternType.PREFIXED : PatternType.LITERAL;
      ResourcePattern resource = new ResourcePattern(type, words.get(at + 3), pattern);
      for (int index = at; index < words.size(); index++) {
        if (words.get(index).equals("--operation")) {
          String name = words.get(index + 1).replace("Configs", "_Configs");
          AclOperation operation = AclOperation.fromString(name);
          AclPermissionType allow = AclPermissionType.ALLOW;
          var entry = new AccessControlEntry(words.get(at + 1), "*", operation, allow);
          bindings.add(new AclBinding(resource, entry));
        }
      }
    }
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
      admin.createAcls(bindings).all().get();
    }
  }
}
