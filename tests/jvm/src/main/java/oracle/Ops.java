package oracle;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.ops.SDBaseOps;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.annotation.JsonAutoDetect.Visibility;
import org.nd4j.shade.jackson.annotation.PropertyAccessor;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.MapperFeature;
import org.nd4j.shade.jackson.databind.ObjectMapper;
import org.nd4j.shade.jackson.databind.node.ObjectNode;

/** Lists and calls the methods of SameDiff's op namespaces. */
final class Ops {
    private static final ObjectMapper JSON = new ObjectMapper()
            .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
            .setVisibility(PropertyAccessor.FIELD, Visibility.ANY);

    private final SameDiff sd = SameDiff.create();
    private final Map<String, Object> spaces = Map.of(
            "base", new SDBaseOps(sd), "bitwise", sd.bitwise(), "cnn", sd.cnn(), "image", sd.image(),
            "linalg", sd.linalg(), "loss", sd.loss(), "math", sd.math(), "nn", sd.nn(),
            "random", sd.random(), "rnn", sd.rnn());

    /** Every op, as "namespace.method". */
    Map<String, Object> names() {
        var names = new TreeSet<String>();
        spaces.forEach((name, space) -> methods(space).forEach(m -> names.add(name + "." + m.getName())));
        return Map.of("names", names);
    }

    /** Runs the first overload of the op that the arguments fit. */
    Map<String, Object> call(String name, JsonNode arguments) throws ReflectiveOperationException {
        String[] parts = name.split("\\.");
        Object space = spaces.get(parts[0]);
        List<String> misfits = new ArrayList<>();
        for (Method method : methods(space)) {
            Class<?>[] types = method.getParameterTypes();
            if (!method.getName().equals(parts[1]) || types.length != arguments.size()) {
                continue;
            }
            Object[] values = new Object[types.length];
            try {
                for (int i = 0; i < types.length; i++) {
                    values[i] = convert(arguments.get(i), types[i]);
                }
            } catch (IllegalArgumentException misfit) {
                misfits.add(Arrays.toString(types) + ": " + misfit.getMessage());
                continue;
            }
            Object result = method.invoke(space, values);
            var outputs = result instanceof SDVariable ? new SDVariable[] {(SDVariable) result} : (SDVariable[]) result;
            return Map.of("outputs", Arrays.stream(outputs).map(y -> Oracle.json(y.eval())).toArray());
        }
        throw new IllegalArgumentException("No overload of " + name + " fits. " + misfits);
    }

    private static List<Method> methods(Object space) {
        List<Method> methods = new ArrayList<>(List.of(space.getClass().getDeclaredMethods()));
        methods.removeIf(method -> !Modifier.isPublic(method.getModifiers()));
        methods.sort(Comparator.comparing(Method::toString));
        return methods;
    }

    private Object convert(JsonNode value, Class<?> type) throws ReflectiveOperationException {
        if (value.isNull() && !type.isPrimitive() && type != String.class && type != String[].class) {
            return null;
        }
        if (type == SDVariable.class && value.has("data")) {
            INDArray array = Oracle.array(value);
            return sd.constant(array);
        }
        if (type == SDVariable[].class && value.isArray()) {
            SDVariable[] variables = new SDVariable[value.size()];
            for (int i = 0; i < variables.length; i++) {
                variables[i] = (SDVariable) convert(value.get(i), SDVariable.class);
            }
            return variables;
        }
        boolean variable = type == SDVariable.class || type == SDVariable[].class;
        boolean text = type == String.class || type == String[].class;
        boolean whole = type == int.class || type == long.class;
        if (variable || value.has("data") || value.isNull() || text && !value.isTextual()
                || whole && !value.isIntegralNumber()) {
            throw new IllegalArgumentException("not a " + type.getSimpleName());
        }
        return value instanceof ObjectNode ? built(value, type) : JSON.convertValue(value, type);
    }

    /** A configuration, or a set of weights, through its builder. */
    private Object built(JsonNode fields, Class<?> type) throws ReflectiveOperationException {
        Object builder = type.getMethod("builder").invoke(null);
        for (var entries = fields.fields(); entries.hasNext(); ) {
            var entry = entries.next();
            Method setter = Arrays.stream(builder.getClass().getMethods())
                    .filter(method -> method.getName().equals(entry.getKey()))
                    .findFirst()
                    .orElseThrow(() -> new IllegalArgumentException("no setting " + entry.getKey()));
            setter.invoke(builder, convert(entry.getValue(), setter.getParameterTypes()[0]));
        }
        return builder.getClass().getMethod("build").invoke(builder);
    }
}
