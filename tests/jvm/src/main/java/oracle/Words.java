package oracle;

import java.io.File;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.models.embeddings.loader.WordVectorSerializer;
import org.deeplearning4j.models.paragraphvectors.ParagraphVectors;
import org.deeplearning4j.models.word2vec.Word2Vec;
import org.deeplearning4j.text.sentenceiterator.CollectionSentenceIterator;
import org.deeplearning4j.text.documentiterator.LabelsSource;
import org.deeplearning4j.text.tokenization.tokenizerfactory.DefaultTokenizerFactory;
import org.nd4j.shade.jackson.databind.JsonNode;

/** The vectors in a file of word vectors. Given sentences, DL4J first trains and writes it. */
final class Words {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        File file = new File(request.get("path").asText());
        boolean paragraphs = request.path("paragraphs").asBoolean();
        Word2Vec model;
        if (request.has("sentences")) {
            List<String> lines = new ArrayList<>();
            request.get("sentences").forEach(line -> lines.add(line.asText()));
            model = paragraphs ? paragraphs(lines, file) : words(lines, file);
        } else {
            model = paragraphs
                    ? WordVectorSerializer.readParagraphVectors(file)
                    : WordVectorSerializer.readWord2VecModel(file, request.path("whole").asBoolean());
        }
        Map<String, Object> vectors = new HashMap<>();
        for (String word : model.vocab().words()) {
            vectors.put(word, model.getWordVector(word));
        }
        return Map.of("vectors", vectors);
    }

    private static Word2Vec words(List<String> lines, File file) {
        Word2Vec model = new Word2Vec.Builder()
                .iterate(new CollectionSentenceIterator(lines))
                .tokenizerFactory(new DefaultTokenizerFactory())
                .layerSize(8).minWordFrequency(1).workers(1).seed(1).build();
        model.fit();
        WordVectorSerializer.writeWord2VecModel(model, file);
        return model;
    }

    private static Word2Vec paragraphs(List<String> lines, File file) {
        ParagraphVectors model = new ParagraphVectors.Builder()
                .iterate(new CollectionSentenceIterator(lines))
                .labelsSource(new LabelsSource("DOC_"))
                .tokenizerFactory(new DefaultTokenizerFactory())
                .layerSize(8).minWordFrequency(1).epochs(10).workers(1).seed(1).build();
        model.fit();
        WordVectorSerializer.writeParagraphVectors(model, file);
        return model;
    }
}
