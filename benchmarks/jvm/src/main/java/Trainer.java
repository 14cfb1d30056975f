import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import org.deeplearning4j.nn.conf.WorkspaceMode;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.indexing.NDArrayIndex;

/** DL4J as a contender: it takes a case's folder and batch size, and answers as worker.py does. */
public final class Trainer {
    public static void main(String[] args) throws IOException {
        var folder = new File(args[0]);
        var network = ComputationGraph.load(new File(folder, "model.zip"), true);
        // DL4J's advice for speed: reuse memory through workspaces, and never force a collection.
        network.getConfiguration().setTrainingWorkspaceMode(WorkspaceMode.ENABLED);
        Nd4j.getMemoryManager().togglePeriodicGc(false);
        List<MultiDataSet> batches = batches(folder, Integer.parseInt(args[1]));

        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            int steps = Integer.parseInt(line.split(" ")[1]);
            double loss = 0;
            long start = System.nanoTime();
            for (MultiDataSet batch : batches.subList(0, steps)) {
                network.fit(batch);
                loss += network.score() / steps;
            }
            double seconds = (System.nanoTime() - start) / 1e9;
            System.out.println("ANSWER {\"seconds\": " + seconds + ", \"result\": " + loss + "}");
        }
    }

    private static List<MultiDataSet> batches(File folder, int size) {
        INDArray features = read(folder, "features");
        INDArray labels = read(folder, "one_hot");
        INDArray mask = read(folder, "mask");
        List<MultiDataSet> batches = new ArrayList<>();
        for (long at = 0; at < features.size(0); at += size) {
            batches.add(new MultiDataSet(
                    rows(features, at, size), rows(labels, at, size),
                    rows(mask, at, size), rows(mask, at, size)));
        }
        return batches;
    }

    private static INDArray read(File folder, String name) {
        var file = new File(folder, name + ".npy");
        return file.exists() ? Nd4j.createFromNpyFile(file) : null;
    }

    /** Sequences are in Fortran order, as DL4J's own iterators give them. */
    private static INDArray[] rows(INDArray all, long start, int count) {
        if (all == null) {
            return null;
        }
        INDArray view = all.get(NDArrayIndex.interval(start, start + count));
        return new INDArray[] {view.dup(all.rank() == 3 ? 'f' : 'c')};
    }
}
