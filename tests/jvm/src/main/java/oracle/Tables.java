package oracle;

import static java.util.stream.Collectors.toList;
import static org.datavec.api.transform.MathOp.*;
import static org.datavec.api.transform.ReduceOp.*;
import static org.datavec.api.transform.condition.ConditionOp.*;

import java.util.*;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.datavec.api.transform.*;
import org.datavec.api.transform.TransformProcess.Builder;
import org.datavec.api.transform.condition.*;
import org.datavec.api.transform.condition.column.*;
import org.datavec.api.transform.condition.sequence.SequenceLengthCondition;
import org.datavec.api.transform.condition.string.StringRegexColumnCondition;
import org.datavec.api.transform.filter.*;
import org.datavec.api.transform.ndarray.*;
import org.datavec.api.transform.reduce.Reducer;
import org.datavec.api.transform.reduce.impl.GeographicMidpointReduction;
import org.datavec.api.transform.schema.*;
import org.datavec.api.transform.sequence.comparator.*;
import org.datavec.api.transform.sequence.split.*;
import org.datavec.api.transform.sequence.trim.SequenceTrimToLengthTransform;
import org.datavec.api.transform.sequence.window.*;
import org.datavec.api.transform.transform.categorical.*;
import org.datavec.api.transform.transform.doubletransform.*;
import org.datavec.api.transform.transform.integer.*;
import org.datavec.api.transform.transform.nlp.*;
import org.datavec.api.transform.transform.parse.ParseDoubleTransform;
import org.datavec.api.transform.transform.sequence.*;
import org.datavec.api.transform.transform.sequence.SequenceOffsetTransform.*;
import org.datavec.api.transform.transform.string.*;
import org.datavec.api.transform.transform.time.DeriveColumnsFromTimeTransform;
import org.datavec.api.writable.*;
import org.datavec.api.writable.comparator.DoubleWritableComparator;
import org.joda.time.DateTimeFieldType;
import org.joda.time.DateTimeZone;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Builds processes with DataVec's builders, and gives the JSON of each and its result on some rows. */
public final class Tables {
    private static final DateTimeZone ZONE = DateTimeZone.forID("America/New_York");
    private static final List<String> WORDS = List.of("red", "green", "blue");
    private static final Schema SCHEMA = new Schema.Builder()
            .addColumnCategorical("key", "a", "b", "c").addColumnInteger("i", -4, 6).addColumnLong("n")
            .addColumnDouble("x", -2.0, 2.5).addColumnFloat("f").addColumnTime("t", ZONE)
            .addColumnsString("text", "words", "date", "place", "digits").addColumnInteger("dirty", 0, 9)
            .addColumnBoolean("flag").build();
    private static final Map<String, Consumer<Builder>> CASES = new LinkedHashMap<>();

    public static Map<String, Object> answer(JsonNode request) {
        Map<String, Object> answer = new LinkedHashMap<>();
        CASES.forEach((name, steps) -> {
            var builder = new Builder(SCHEMA);
            try {
                steps.accept(builder);
                answer.put(name, run(builder.build(), rows(request.get(name.contains("nvalid") ? "dirty" : "rows"))));
            } catch (RuntimeException error) {
                answer.put(name, Map.of("threw", error.toString()));
            }
        });
        return answer;
    }

    private static Map<String, Object> run(TransformProcess process, List<List<Writable>> rows) {
        List<List<List<Writable>>> results = List.of(rows);
        boolean inSequences = false;
        for (DataAction action : process.getActionList()) {
            List<List<List<Writable>>> next = new ArrayList<>();
            for (var part : results) {
                next.addAll(act(action, part, inSequences));
            }
            inSequences = action.getConvertToSequence() != null || inSequences && action.getConvertFromSequence() == null;
            results = inSequences ? next : List.of(next.stream().flatMap(List::stream).collect(toList()));
        }
        List<Object> sequences = new ArrayList<>();
        for (var sequence : results) {
            sequences.add(sequence.stream().map(row -> row.stream().map(Tables::plain).toArray()).toArray());
        }
        var names = process.getFinalSchema().getColumnNames();
        return Map.of("json", process.toJson(), "names", names, "sequences", sequences);
    }

    /** DataVec's own executor needs 300 MB of libraries, so rows are handed to its actions here. */
    private static List<List<List<Writable>>> act(DataAction action, List<List<Writable>> rows, boolean isSequence) {
        if (action.getTransform() != null) {
            var transform = action.getTransform();
            return List.of(isSequence ? transform.mapSequence(rows) : rows.stream().map(transform::map).collect(toList()));
        } else if (action.getFilter() != null) {
            var filter = action.getFilter();
            return isSequence ? filter.removeSequence(rows) ? List.of() : List.of(rows)
                    : List.of(rows.stream().filter(row -> !filter.removeExample(row)).collect(toList()));
        } else if (action.getSequenceSplit() != null) {
            return action.getSequenceSplit().split(rows);
        } else if (action.getConvertToSequence() != null) {
            var convert = action.getConvertToSequence();
            if (convert.isSingleStepSequencesMode()) {
                return rows.stream().map(List::of).collect(toList());
            }
            var sequences = groups(rows, action.getSchema(), List.of(convert.getKeyColumns()));
            sequences.forEach(sequence -> sequence.sort(convert.getComparator()));
            return sequences;
        } else if (action.getReducer() != null) {
            return List.of(groups(rows, action.getSchema(), action.getReducer().getKeyColumns()).stream().map(group -> {
                var reduction = action.getReducer().aggregableReducer();
                group.forEach(reduction::accept);
                return reduction.get();
            }).collect(toList()));
        } else if (action.getCalculateSortedRank() != null) {
            var rank = action.getCalculateSortedRank();
            int at = action.getSchema().getIndexOfColumn(rank.getSortOnColumn());
            Comparator<List<Writable>> order = Comparator.comparing(row -> row.get(at), rank.getComparator());
            rows.sort(rank.isAscending() ? order : order.reversed());
            for (int i = 0; i < rows.size(); i++) {
                rows.get(i).add(new LongWritable(i));
            }
        }
        return List.of(rows);
    }

    private static List<List<List<Writable>>> groups(List<List<Writable>> rows, Schema schema, List<String> keys) {
        Map<Object, List<List<Writable>>> groups = new LinkedHashMap<>();
        for (var row : rows) {
            var key = keys.stream().map(name -> row.get(schema.getIndexOfColumn(name))).collect(toList());
            groups.computeIfAbsent(key, unused -> new ArrayList<>()).add(row);
        }
        return new ArrayList<>(groups.values());
    }

    private static Object plain(Writable cell) {
        return cell instanceof NDArrayWritable ? ((NDArrayWritable) cell).get().toDoubleVector() : cell.toString();
    }

    /** Cells are text, as DataVec's CSV reader gives them, but for the type that it cannot read. */
    private static List<List<Writable>> rows(JsonNode rows) {
        List<List<Writable>> table = new ArrayList<>();
        for (JsonNode row : rows) {
            List<Writable> cells = new ArrayList<>();
            row.forEach(cell -> cells.add(cell.isBoolean() ? new BooleanWritable(cell.asBoolean()) : new Text(cell.asText())));
            table.add(cells);
        }
        return table;
    }

    private static Builder sequences(Builder b) {
        return b.removeAllColumnsExceptFor("key", "i", "x", "t", "words")
                .convertToSequence("key", new NumericalColumnComparator("t"));
    }

    private static Reducer.Builder windowed() {
        return new Reducer.Builder(TakeFirst).sumColumns("i").meanColumns("x").countColumns("words");
    }

    static {
        var positive = new DoubleColumnCondition("x", GreaterThan, 0);
        CASES.put("columns", b -> b.removeColumns("text").renameColumn("i", "j").reorderColumns("x", "j")
                .duplicateColumns(List.of("j", "n"), List.of("j2", "n2")).addConstantDoubleColumn("d", 1.5)
                .addConstantColumn("s", ColumnType.String, new Text("é")).addConstantLongColumn("l", 7)
                .removeAllColumnsExceptFor("s", "j", "n2", "j2", "d", "l", "x"));
        for (MathOp op : MathOp.values()) {
            CASES.put("scalar " + op, b -> b.integerMathOp("i", op, 3).longMathOp("n", op, -7)
                    .doubleMathOp("x", op, 0.7).floatMathOp("f", op, 1.5f));
        }
        for (MathOp op : List.of(Add, Subtract, Multiply, Divide, Modulus)) {
            CASES.put("columns " + op, b -> b.integerColumnsMathOp("ii", op, "n", "i")
                    .longColumnsMathOp("nn", op, "i", "n").doubleColumnsMathOp("xx", op, "x", "i")
                    .floatColumnsMathOp("ff", op, "f", "x").doubleColumnsMathOp("dd", op, "n", "i"));
        }
        for (MathFunction function : MathFunction.values()) {
            CASES.put("function " + function, b -> b.doubleMathFunction("x", function).floatMathFunction("f", function));
        }
        CASES.put("normalizers", b -> b.duplicateColumn("x", "y").transform(new Log2Normalizer("x", 1, -3, 0.5))
                .transform(new MinMaxNormalizer("i", -5, 7, -1, 2)).transform(new StandardizeNormalizer("n", 2, 3))
                .doubleMathFunction("y", MathFunction.SQRT).transform(new MinMaxNormalizer("y", 0, 2))
                .transform(new SubtractMeanNormalizer("f", 0.25)));
        CASES.put("conversions", b -> b.convertToString("i").convertToDouble("n").convertToDouble("x")
                .convertToInteger("x").convertToInteger("digits"));
        CASES.put("parse doubles", b -> b.removeAllColumnsExceptFor("digits", "i").transform(new ParseDoubleTransform()));
        CASES.put("categories", b -> b.duplicateColumn("key", "code").categoricalToInteger("code")
                .duplicateColumn("code", "back").integerToCategorical("back", List.of("x", "y", "z"))
                .categoricalToOneHot("key", "back").integerToOneHot("i", -5, 7)
                .stringToCategorical("digits", List.of("12", "-7", "300")).categoricalToInteger("digits")
                .firstDigitTransform("x", "digit")
                .firstDigitTransform("text", "text", FirstDigitTransform.Mode.INCLUDE_OTHER_CATEGORY));
        CASES.put("pivot", b -> b.transform(new PivotTransform("key", "x")));
        CASES.put("strings", b -> b.duplicateColumn("text", "u").duplicateColumn("text", "v")
                .appendStringColumnTransform("text", "!").stringRemoveWhitespaceTransform("text")
                .transform(new ChangeCaseStringTransform("text", ChangeCaseStringTransform.CaseType.UPPER))
                .replaceStringTransform("u", Map.of("(\\w)(\\d)", "$2x\\$$1")).stringMapTransform("words", Map.of("", "none", "red", "r"))
                .transform(new ReplaceEmptyStringTransform("v", "empty"))
                .transform(new MapAllStringsExceptListTransform("digits", "other", List.of("12")))
                .transform(new ConcatenateStringColumns("all", "-", "u", "i", "key")));
        CASES.put("word sets", b -> b.transform(new StringListToCategoricalSetTransform("words", List.of("r", "g", "b"), WORDS, ",")));
        CASES.put("word indices", b -> b.filter(new StringColumnCondition("words", Equal, ""))
                .transform(new StringListToIndicesNDArrayTransform("words", "at", WORDS, ",", true, false)));
        CASES.put("vectors", b -> b.duplicateColumn("words", "again")
                .transform(new StringListToCountsNDArrayTransform("words", "u", WORDS, ",", false, false))
                .transform(new StringListToCountsNDArrayTransform("again", "v", List.of("blue", "red", "pink"), ",", true, true))
                .ndArrayScalarOpTransform("u", Add, 0.5).ndArrayScalarOpTransform("v", ScalarMax, 0.25)
                .ndArrayMathFunctionTransform("u", MathFunction.SQRT).ndArrayColumnsMathOpTransform("w", Divide, "u", "v")
                .ndArrayDistanceTransform("cos", Distance.COSINE, "u", "v").ndArrayDistanceTransform("l1", Distance.MANHATTAN, "u", "v")
                .ndArrayDistanceTransform("l2", Distance.EUCLIDEAN, "u", "v"));
        CASES.put("times", b -> b.stringToTimeTransform("date", "dd/MM/YYYY 'at' HH:mm", ZONE)
                .timeMathOp("date", Subtract, 3, TimeUnit.HOURS).timeMathOp("t", ScalarMax, 1615690000000L, TimeUnit.MILLISECONDS));
        CASES.put("time parts", b -> {
            var parts = new DeriveColumnsFromTimeTransform.Builder("t").insertAfter("i")
                    .addStringDerivedColumn("shown", "EEE d MMM yy, hh:mm:ss.SSS a Z", DateTimeZone.forID("Asia/Tokyo"));
            for (var field : List.of(DateTimeFieldType.year(), DateTimeFieldType.monthOfYear(), DateTimeFieldType.dayOfMonth(),
                    DateTimeFieldType.dayOfWeek(), DateTimeFieldType.dayOfYear(), DateTimeFieldType.hourOfDay(),
                    DateTimeFieldType.minuteOfHour(), DateTimeFieldType.minuteOfDay(), DateTimeFieldType.secondOfDay(),
                    DateTimeFieldType.secondOfMinute(), DateTimeFieldType.millisOfSecond(), DateTimeFieldType.millisOfDay(),
                    DateTimeFieldType.weekOfWeekyear(), DateTimeFieldType.weekyear(), DateTimeFieldType.halfdayOfDay(),
                    DateTimeFieldType.clockhourOfDay(), DateTimeFieldType.clockhourOfHalfday(), DateTimeFieldType.hourOfHalfday(),
                    DateTimeFieldType.yearOfCentury(), DateTimeFieldType.centuryOfEra(), DateTimeFieldType.weekyearOfCentury())) {
                parts.addIntegerDerivedColumn(field.getName(), field);
            }
            b.transform(parts.build());
        });
        CASES.put("conditional", b -> b.conditionalReplaceValueTransform("i", new IntWritable(0), positive)
                .conditionalCopyValueTransform("text", "date", new CategoricalColumnCondition("key", InSet, Set.of("a", "c")))
                .conditionalReplaceValueTransformWithDefault("key", new Text("a"), new Text("b"), positive).categoricalToOneHot("key"));
        CASES.put("replace invalid", b -> b.transform(new ReplaceInvalidWithIntegerTransform("dirty", 5)));
        CASES.put("replace empty", b -> b.transform(new ReplaceEmptyIntegerWithValueTransform("dirty", 5)));
        CASES.put("filter invalid", b -> b.filter(new FilterInvalidValues()).filter(new InvalidNumColumns(SCHEMA)));
        CASES.put("filter two columns", b -> b.filter(new FilterInvalidValues("i", "text")));
        for (ConditionOp op : List.of(LessThan, LessOrEqual, GreaterThan, GreaterOrEqual, Equal, NotEqual)) {
            CASES.put("filter " + op, b -> b.doubleMathFunction("x", MathFunction.SQRT).filter(BooleanCondition.XOR(
                    new IntegerColumnCondition("i", op, 2), new DoubleColumnCondition("x", op, 1))));
        }
        List<Condition> conditions = List.of(new LongColumnCondition("n", NotInSet, Set.of(3L, -8L, 11L)),
                new FloatColumnCondition("f", LessThan, 0.5f), new TimeColumnCondition("t", GreaterThan, 1615700000000L),
                new StringColumnCondition("text", Equal, ""), new StringRegexColumnCondition("text", "\\w+"),
                new InvalidValueColumnCondition("dirty"),
                new NaNColumnCondition("x"), new InfiniteColumnCondition("x"), new NullWritableColumnCondition("n"),
                BooleanCondition.OR(BooleanCondition.NOT(new TrivialColumnCondition("i")), BooleanCondition.AND(positive, positive)));
        for (Condition condition : conditions) {
            CASES.put("filter " + condition.getClass().getSimpleName(), b -> b.doubleMathFunction("x", MathFunction.LOG).filter(condition));
        }
        for (ReduceOp op : List.of(Prod, Min, Max, Range, Sum, Mean, Stdev, UncorrectedStdDev, Variance, PopulationVariance, Count, CountUnique, TakeFirst, TakeLast)) {
            CASES.put("reduce " + op, b -> b.removeAllColumnsExceptFor("key", "i", "x").reorderColumns("x")
                    .reduce(new Reducer.Builder(op).keyColumns("key").build()));
        }
        CASES.put("reduce others, skipping invalid cells", b -> b.removeColumns("flag", "f").reduce(new Reducer.Builder(TakeLast).keyColumns("key")
                .appendColumns("text").prependColumns("words").multipleOpColmumns(List.of(Min, Range, Mean), "t")
                .conditionalReduction("n", "positive n", Sum, positive).setIgnoreInvalid("dirty").countColumns("dirty").build()));
        CASES.put("reduce places", b -> b.removeAllColumnsExceptFor("key", "place").reduce(new Reducer.Builder(TakeLast)
                .keyColumns("key").customReduction("place", new GeographicMidpointReduction(",")).build()));
        CASES.put("rank", b -> b.calculateSortedRank("rank", "x", new DoubleWritableComparator(), false));
        CASES.put("sequences", b -> b.convertToSequence(List.of("key", "digits"), new NumericalColumnComparator("x", false)));
        CASES.put("sequences by text", b -> b.convertToSequence("key", new StringComparator("n")));
        CASES.put("single steps", b -> b.convertToSequence());
        CASES.put("from sequences", b -> sequences(b).trimSequence(1, true).trimSequence(2, false).convertFromSequence());
        CASES.put("pad", b -> sequences(b).transform(new SequenceTrimToLengthTransform(8, SequenceTrimToLengthTransform.Mode.TRIM_OR_PAD,
                List.of(new Text("a"), new IntWritable(0), new DoubleWritable(0.5), new LongWritable(0), new Text("pad")))));
        CASES.put("split by time", b -> sequences(b).splitSequence(new SequenceSplitTimeSeparation("t", 2, TimeUnit.HOURS)));
        CASES.put("split by length", b -> sequences(b).splitSequence(new SplitMaxLengthSequence(3, false)));
        CASES.put("split equally", b -> sequences(b).splitSequence(new SplitMaxLengthSequence(4, true)));
        CASES.put("filter sequences", b -> sequences(b).splitSequence(new SplitMaxLengthSequence(2, false))
                .filter(BooleanCondition.OR(new SequenceLengthCondition(LessThan, 2), new DoubleColumnCondition("x", GreaterThan, 1.5))));
        CASES.put("offsets", b -> sequences(b).offsetSequence(List.of("i", "x"), 2, OperationType.NewColumn)
                .transform(new SequenceOffsetTransform(List.of("i"), -1, OperationType.NewColumn, EdgeHandling.SpecifiedValue, new IntWritable(99))));
        CASES.put("offset in place", b -> sequences(b).offsetSequence(List.of("words"), -1, OperationType.InPlace));
        CASES.put("differences", b -> sequences(b).transform(new SequenceDifferenceTransform("x", "dx", 2))
                .transform(new SequenceDifferenceTransform("t")));
        CASES.put("moving windows", b -> {
            sequences(b).transform(new SequenceMovingWindowReduceTransform("x", "edged", 3, Sum,
                    SequenceMovingWindowReduceTransform.EdgeCaseHandling.SpecifiedValue, new DoubleWritable(-1)));
            for (ReduceOp op : List.of(Prod, Min, Max, Range, Sum, Mean, Stdev, Count, CountUnique, TakeFirst, TakeLast)) {
                b.sequenceMovingWindowReduce("i", 3, op);
            }
        });
        CASES.put("reduce sequences", b -> sequences(b).reduceSequence(windowed().keyColumns("t").build()));
        CASES.put("windows", b -> sequences(b).reduceSequenceByWindow(windowed().build(),
                new TimeWindowFunction("t", 4, TimeUnit.HOURS, 20, TimeUnit.MINUTES, true, true, true)));
        CASES.put("empty windows", b -> sequences(b).reduceSequenceByWindow(new Reducer.Builder(Count).build(),
                new TimeWindowFunction("t", 1, TimeUnit.HOURS, true, false)));
        CASES.put("overlapping windows", b -> sequences(b).reduceSequenceByWindow(windowed().build(),
                new OverlappingTimeWindowFunction("t", 5, TimeUnit.HOURS, 2, TimeUnit.HOURS, 0, null, true, true, true)));
        CASES.put("terms", b -> sequences(b).transform(new TextToTermIndexSequenceTransform("words", "term", List.of("blue", "red"), ",", false)));
        CASES.put("characters", b -> sequences(b).transform(new TextToCharacterIndexTransform("words", "c", Map.of('e', 0, 'r', 1), false)));
    }
}
