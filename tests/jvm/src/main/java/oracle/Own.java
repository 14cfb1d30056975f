package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.recurrent.SimpleRnn;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.common.primitives.Pair;
import org.nd4j.linalg.activations.*;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.learning.config.*;
import org.nd4j.linalg.lossfunctions.impl.LossL2;
import org.nd4j.linalg.ops.transforms.Transforms;

/** A network with a layer, an activation and a loss such as users write. */
public class Own {
  public static class ScaledTanh extends BaseActivationFunction {
    public double scale = 1;

    @Override
    public INDArray getActivation(INDArray in, boolean training) {
      return Transforms.tanh(in, false).muli(scale);
    }

    @Override
    public Pair<INDArray, INDArray> backprop(INDArray in, INDArray epsilon) {
      INDArray y = Transforms.tanh(in, true);
      return new Pair<>(y.mul(y).rsubi(1).muli(scale).muli(epsilon), null);
    }
  }

  /** Computes what its base classes do, under a name and with a field that samediff lacks. */
  public static class Tagged extends DenseLayer {
    public String tag;
  }

  public static class Squares extends LossL2 {}

  static Model network(String name) {
    ScaledTanh scaled = new ScaledTanh();
    scaled.scale = 1.7;
    Tagged tagged = new Tagged();
    tagged.tag = "mine";
    tagged.setNOut(4);
    tagged.setHasBias(true);
    tagged.setLayerName("own");
    tagged.setActivationFn(scaled);
    tagged.setIUpdater(new Nesterovs(0.05, 0.8));
    tagged.setBiasInit(0.1);
    MultiLayerNetwork net =
        new MultiLayerNetwork(
            new NeuralNetConfiguration.Builder()
                .seed(3)
                .dataType(DataType.DOUBLE)
                .updater(new Adam(0.01))
                .l2(0.02)
                .list()
                .layer(new SimpleRnn.Builder().nOut(3).activation(Activation.TANH).build())
                .layer(tagged)
                .layer(new DenseLayer.Builder().nOut(5).activation(scaled).build())
                .layer(new RnnOutputLayer.Builder(new Squares()).nOut(2).activation(scaled).build())
                .setInputType(InputType.recurrent(2))
                .build());
    net.init();
    return net;
  }
}
