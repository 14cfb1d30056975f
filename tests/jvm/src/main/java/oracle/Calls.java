package oracle;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Makes the calls to DL4J's constructors and builders that tests/parity/java.py describes. */
final class Calls {
    private static final String CONF = "org.deeplearning4j.nn.conf.";
    private static final String LINALG = "org.nd4j.linalg.";
    private static final List<String> PACKAGES = List.of(
            CONF + "layers.", CONF, CONF + "graph.", CONF + "preprocessor.", CONF + "constraint.",
            CONF + "dropout.", CONF + "weightnoise.", CONF + "distribution.",
            "org.deeplearning4j.preprocessors.", LINALG + "activations.impl.",
            LINALG + "lossfunctions.impl.", LINALG + "learning.config.", LINALG + "schedule.",
            LINALG + "learning.regularization.");
    private static final Map<String, Class<?>> FOUND = new HashMap<>();
    private static final Object MISFIT = new Object();

    static Object evaluate(JsonNode node) throws Exception {
        if (node.isArray()) {
            List<Object> items = new ArrayList<>();
            for (JsonNode item : node) {
                items.add(evaluate(item));
            }
            return items;
        }
        if (node.has("calls")) {
            return object(node);
        }
        if (node.has("shape")) {
            return Oracle.array(node);
        }
        if (node.isObject()) {
            Map<Integer, Double> map = new HashMap<>();
            node.fields().forEachRemaining(
                    entry -> map.put(Integer.valueOf(entry.getKey()), entry.getValue().asDouble()));
            return map;
        }
        return node.isNumber() ? node.numberValue()
                : node.isBoolean() ? (Object) node.asBoolean() : node.textValue();
    }

    /** The first call is "new" or a static method. One that returns nothing keeps the object. */
    private static Object object(JsonNode node) throws Exception {
        Class<?> type = FOUND.computeIfAbsent(node.get("class").asText(), Calls::find);
        Object target = null;
        for (JsonNode call : node.get("calls")) {
            Object result = invoke(target == null ? type : target.getClass(), target,
                    call.get(0).asText(), (List<?>) evaluate(call.get(1)));
            target = result == null ? target : result;
        }
        return target;
    }

    private static Class<?> find(String name) {
        for (String prefix : PACKAGES) {
            try {
                return Class.forName(prefix + name);
            } catch (ClassNotFoundException elsewhere) {
                continue;
            }
        }
        throw new IllegalArgumentException("No class is called " + name);
    }

    private static Object invoke(Class<?> type, Object target, String name, List<?> given)
            throws Exception {
        boolean constructs = name.equals("new");
        for (Executable candidate : constructs ? type.getConstructors() : type.getMethods()) {
            if (!(constructs || candidate.getName().equals(name))
                    || candidate.getParameterCount() != given.size()) {
                continue;
            }
            Object[] arguments = new Object[given.size()];
            Arrays.setAll(arguments, i -> as(candidate.getParameterTypes()[i], given.get(i)));
            if (Arrays.stream(arguments).anyMatch(argument -> argument == MISFIT)) {
                continue;
            }
            candidate.setAccessible(true);
            try {
                return constructs ? ((Constructor<?>) candidate).newInstance(arguments)
                        : ((Method) candidate).invoke(target, arguments);
            } catch (InvocationTargetException error) {
                throw error.getCause() instanceof Exception ? (Exception) error.getCause() : error;
            }
        }
        throw new NoSuchMethodException(type.getName() + "." + name + given);
    }

    /** Whole numbers are not taken for doubles, so that they tell overloads apart. */
    private static Object as(Class<?> type, Object value) {
        if (value == null) {
            return type.isPrimitive() ? MISFIT : null;
        }
        if (type.isArray() && value instanceof List) {
            List<?> items = (List<?>) value;
            Object array = Array.newInstance(type.getComponentType(), items.size());
            for (int i = 0; i < items.size(); i++) {
                Object item = as(type.getComponentType(), items.get(i));
                if (item == MISFIT) {
                    return MISFIT;
                }
                Array.set(array, i, item);
            }
            return array;
        }
        if (type.isEnum()) {
            return Arrays.<Object>stream(type.getEnumConstants())
                    .filter(constant -> ((Enum<?>) constant).name().equals(value))
                    .findAny().orElse(MISFIT);
        }
        if (type == char.class && value instanceof String) {
            return ((String) value).charAt(0);
        }
        boolean fits = type.isInstance(value)
                || value instanceof Integer && (type == int.class || type == long.class)
                || value instanceof Double && type == double.class
                || value instanceof Boolean && type == boolean.class;
        return fits ? value : MISFIT;
    }
}
