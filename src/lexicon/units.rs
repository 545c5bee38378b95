//! Units of measure, by their symbols and by their names in the larger European languages, Chinese and Japanese.

use super::WordList;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Dimension {
    Time,
    Length,
    Mass,
    Volume,
    Data,
    Power,
    Frequency,
    Temperature,
    /// A currency and its hundredths. No rate between two currencies is ever assumed.
    Money,
    Ratio,
}

#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) dimension: Dimension,
    /// A value in the dimension's base unit is `value * factor + offset`.
    factor: f64,
    offset: f64,
    /// Compared with case: `mW` is not `MW`.
    symbols: WordList,
    /// In lower case. An `s` at the end is ignored.
    names: WordList,
}

const fn unit(dimension: Dimension, factor: f64, symbols: &'static str, names: &'static str) -> Unit {
    Unit { dimension, factor, offset: 0.0, symbols: WordList(symbols), names: WordList(names) }
}

/// A kilobyte has two entries, since tools disagree on its size.
static UNITS: [Unit; 49] = {
    use Dimension::{Data, Frequency, Length, Mass, Money, Power, Ratio, Temperature, Time, Volume};
    const KIB: f64 = 1024.0;
    [
        unit(Time, 0.001, "ms", "millisecond milli msec millisekunden milliseconde milisegundo 毫秒"),
        unit(Time, 1.0, "s S", "second sec sekunde sekunden seconde segundo secondi секунд секунды 秒"),
        unit(Time, 60.0, "m M", "minute min minuten minuto minuti minut минут минуты минуту 分 分钟 分鐘"),
        unit(Time, 3600.0, "h H", "hour hr stunde stunden heure hora ora ore uur час часа часов 小时 小時 時間"),
        unit(Time, 86_400.0, "d D", "day tag tage tagen jour día dia giorno giorni день дня дней 天 日間"),
        unit(Time, 604_800.0, "wk", "week woche wochen semaine semana settimana settimane недели недель 周 週間"),
        unit(Time, 2_592_000.0, "mo", "month monat monate monaten mois mes meses mese mesi месяца месяцев 个月"),
        unit(Time, 31_104_000.0, "", "year yr jahr jahre jahren année año ano anni года лет"),
        unit(Time, 31_536_000.0, "", "year yr jahr jahre jahren année año ano anni года лет"),
        unit(Length, 0.001, "mm", "millimeter millimetre millimètre milímetro 毫米"),
        unit(Length, 0.01, "cm", "centimeter centimetre zentimeter centimètre centímetro см 厘米"),
        unit(Length, 1.0, "m", "meter metre mètre metro metri метров 米"),
        unit(Length, 1000.0, "km", "kilometer kilometre kilomètre kilómetro км 公里"),
        unit(Length, 0.0254, "\"", "inch inches zoll"),
        unit(Length, 0.3048, "ft", "foot feet"),
        unit(Length, 0.9144, "yd", "yard"),
        unit(Length, 1609.344, "mi", "mile meilen"),
        unit(Mass, 1e-6, "", "µg μg ug mcg microgram mikrogramm"),
        unit(Mass, 0.001, "mg", "milligram milligramm milligramme 毫克"),
        unit(Mass, 1.0, "g", "gram gramm gramme gramo grammi г 克"),
        unit(Mass, 1000.0, "", "kg kilo kilogram kilogramm kilogramme kilogramo кг 公斤"),
        unit(Mass, 1e6, "t", "ton tonne tonnen tonelada 吨"),
        unit(Mass, 28.349_523_125, "oz", "ounce"),
        unit(Mass, 453.592_37, "", "lb pound"),
        unit(Volume, 0.001, "", "ml milliliter millilitre mililitro 毫升"),
        unit(Volume, 0.01, "cl", "centiliter centilitre"),
        unit(Volume, 1.0, "l L", "liter litre litro litri л 升"),
        unit(Volume, 3.785_411_784, "gal", "gallon"),
        unit(Data, 1.0, "B", "byte octet"),
        unit(Data, 1e3, "", "kb kilobyte"),
        unit(Data, 1e6, "", "mb megabyte"),
        unit(Data, 1e9, "", "gb gigabyte gig"),
        unit(Data, 1e12, "", "tb terabyte"),
        unit(Data, KIB, "", "kib kb kilobyte"),
        unit(Data, KIB * KIB, "", "mib mb megabyte"),
        unit(Data, KIB * KIB * KIB, "", "gib gb gigabyte gig"),
        unit(Data, KIB * KIB * KIB * KIB, "", "tib tb terabyte"),
        unit(Power, 0.001, "mW", "milliwatt"),
        unit(Power, 1.0, "W", "watt"),
        unit(Power, 1e3, "", "kw kilowatt"),
        unit(Power, 1e6, "MW", "megawatt"),
        unit(Frequency, 1.0, "", "hz hertz"),
        unit(Frequency, 1e3, "", "khz kilohertz"),
        unit(Frequency, 1e6, "", "mhz megahertz"),
        unit(Temperature, 1.0, "C c ℃", "celsius centigrade"),
        Unit { offset: -160.0 / 9.0, ..unit(Temperature, 5.0 / 9.0, "F f ℉", "fahrenheit") },
        unit(Money, 0.01, "¢", "cent centime centavo penny pence smallest"), // "In the smallest unit".
        unit(Money, 1.0, "$ € £", "dollar buck usd euro eur pound gbp franc franken chf"),
        unit(Ratio, 0.01, "% ％", "percent percentage pct prozent pourcent porciento процентов"),
    ]
};

impl Unit {
    /// Every unit that `word` can stand for: `m` is a minute or a metre.
    pub(crate) fn named(word: &str) -> impl Iterator<Item = &'static Self> {
        let lower = word.to_lowercase();
        UNITS.iter().filter(move |unit| {
            unit.symbols.has(word)
                || unit.names.has(&lower)
                || lower.strip_suffix('s').is_some_and(|it| unit.names.has(it))
        })
    }

    pub(crate) fn of_dimension(dimension: Dimension) -> impl Iterator<Item = &'static Self> {
        UNITS.iter().filter(move |unit| unit.dimension == dimension)
    }

    /// `value` of this unit in `other`, if that measures the same thing.
    pub(crate) fn convert(&self, value: f64, other: &Self) -> Option<f64> {
        (self.dimension == other.dimension).then(|| (value * self.factor + self.offset - other.offset) / other.factor)
    }

    /// Whether `value` of this unit is `other_value` of `other`. Between metric and imperial units, a value
    /// that was rounded to the nearest whole number also counts, if that changes it by little.
    pub(crate) fn equals(&self, value: f64, other: &Self, other_value: f64) -> bool {
        let Some(exact) = self.convert(value, other) else { return false };
        let ratio = (self.factor / other.factor).max(other.factor / self.factor);
        let tolerance = match self.dimension {
            _ if (ratio - ratio.round()).abs() < 1e-6 => exact.abs() * 1e-9,
            Dimension::Temperature => 0.5,
            _ => (exact.abs() * 0.02).min(0.5),
        };
        (exact - other_value).abs() <= tolerance
    }
}
