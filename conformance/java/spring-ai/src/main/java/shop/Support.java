package shop;

import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.client.RestClient;

/** A Spring AI agent, traced by Spring's own observations. */
@SpringBootApplication
public class Support implements CommandLineRunner {
    private final ChatClient agent;

    Support(ChatClient.Builder builder, @Value("${shop.url}") String url) {
        agent = builder
                .defaultSystem("CANARY You help the customers of a shop.")
                .defaultTools(new Tools(RestClient.create(url)))
                .build();
    }

    record Tools(RestClient shop) {
        @Tool(name = "get_weather", description = "Get the weather in a city.")
        String getWeather(String city) {
            return shop.get().uri("/tools/get_weather").retrieve().body(String.class);
        }

        @Tool(name = "lookup_order", description = "Find an order.")
        String lookupOrder(String order_id) {
            return shop.get().uri("/tools/lookup_order").retrieve().body(String.class);
        }
    }

    @Override
    public void run(String... args) {
        String question = "CANARY What is the weather in Paris, and where is my order 42?";
        System.out.println(agent.prompt(question).call().content());
    }

    public static void main(String[] args) {
        System.exit(SpringApplication.exit(SpringApplication.run(Support.class, args)));
    }
}
