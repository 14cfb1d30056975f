import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.learning.config.*;
import org.nd4j.linalg.schedule.*;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/** Prints what no zip can carry: AdaBelief's updates, a ramp's values and the updaters' defaults. */
class Updaters {
    public static void main(String[] gradients) throws Exception {
        var state = new HashMap<>(Map.of(
                "M", Nd4j.zeros(DataType.DOUBLE, 1), "S", Nd4j.zeros(DataType.DOUBLE, 1)));
        var belief = new AdaBelief(0.02, 0.8, 0.7, 1e-3).instantiate(state, false);
        var ramp = new RampSchedule(new ExponentialSchedule(ScheduleType.EPOCH, 0.1, 0.5), 3);
        double[] updates = new double[gradients.length];
        double[] rates = new double[gradients.length];
        for (int i = 0; i < gradients.length; i++) {
            var gradient = Nd4j.createFromArray(Double.parseDouble(gradients[i]));
            belief.applyUpdater(gradient, i, 0);
            updates[i] = gradient.getDouble(0);
            rates[i] = ramp.valueAt(i, 2);
        }
        IUpdater[] defaults = {
            new NoOp(), new Sgd(), new Nesterovs(), new Adam(), new AMSGrad(), new AdaMax(),
            new Nadam(), new AdaBelief(), new AdaGrad(), new RmsProp(), new AdaDelta()
        };
        System.out.println(new ObjectMapper().writeValueAsString(List.of(updates, rates, defaults)));
    }
}
