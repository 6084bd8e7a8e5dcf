package shop;

import dev.langchain4j.agent.tool.Tool;
import dev.langchain4j.service.SystemMessage;
import io.quarkiverse.langchain4j.RegisterAiService;
import io.quarkus.runtime.QuarkusApplication;
import io.quarkus.runtime.annotations.QuarkusMain;
import jakarta.enterprise.context.ApplicationScoped;
import jakarta.inject.Inject;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import org.eclipse.microprofile.config.inject.ConfigProperty;

/** A LangChain4j agent, traced by Quarkus. */
@QuarkusMain
public class Shop implements QuarkusApplication {
    @ApplicationScoped
    @RegisterAiService(tools = Tools.class)
    public interface Support {
        @SystemMessage("CANARY You help the customers of a shop.")
        String answer(String question);
    }

    @ApplicationScoped
    public static class Tools {
        @ConfigProperty(name = "shop.url")
        String url;

        @Tool(name = "get_weather", value = "Get the weather in a city.")
        public String getWeather(String city) throws IOException {
            return ask("get_weather");
        }

        @Tool(name = "lookup_order", value = "Find an order.")
        public String lookupOrder(String order_id) throws IOException {
            return ask("lookup_order");
        }

        private String ask(String tool) throws IOException {
            try (InputStream reply = URI.create(url + "/tools/" + tool).toURL().openStream()) {
                return new String(reply.readAllBytes());
            }
        }
    }

    @Inject
    Support agent;

    @Override
    public int run(String... args) {
        System.out.println(agent.answer("CANARY What is the weather in Paris, and where is my order 42?"));
        return 0;
    }
}
