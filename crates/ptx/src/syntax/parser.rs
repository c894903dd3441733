use super::lexer::{Token, tokens, unescape};
use super::{Function, Instruction, Operand, Place, Source, Statement, Variable};
use crate::PtxError;
use crate::types::{StateSpace, Type};
use Token::{Mark, Text, Word};

const MAX_NESTING: u32 = 64;
const MAX_VARIABLE_BYTES: u64 = 1 << 40;

pub fn parse(text: &str) -> Result<Source, PtxError> {
    Parser { tokens: tokens(text)?, next: 0, depth: 0 }.module()
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, u32)>,
    next: usize,
    depth: u32,
}

type Parsed<T> = Result<T, PtxError>;

impl<'a> Parser<'a> {
    fn module(mut self) -> Parsed<Source> {
        let (mut source, mut linkage) = (Source::default(), None);
        while let Some(token) = self.peek() {
            let stated = linkage.take();
            match token {
                Word(word @ (".visible" | ".extern" | ".weak" | ".common")) => {
                    (linkage, self.next) = (Some(word), self.next + 1);
                }
                Mark(';') => self.next += 1,
                Word(".entry" | ".func") => {
                    let function = self.function()?;
                    let private = function.iter().filter(|_| stated.is_none());
                    source.private.extend(private.map(|function| function.name.clone()));
                    source.functions.extend(function);
                }
                // Another file defines these.
                Word(".global" | ".const") if stated == Some(".extern") => {
                    drop(self.declarations()?)
                }
                Word(".global" | ".const" | ".shared" | ".local") => {
                    let variables = self.declarations()?;
                    let private = variables.iter().filter(|_| stated.is_none());
                    source.private.extend(private.map(|variable| variable.name.clone()));
                    source.variables.extend(variables);
                }
                Word(".file") => {
                    if let [_, Word(number), Text(name), ..] = self.rest_of_line()[..] {
                        source.files.extend(number.parse().ok().map(|n| (n, unescape(name))));
                    }
                }
                Word(".section") => self.skip_past('}')?,
                Word(directive) if directive.starts_with('.') => drop(self.rest_of_line()),
                _ => return Err(self.expected("a directive")),
            }
        }
        Ok(source)
    }

    /// Gives nothing for a mere declaration.
    fn function(&mut self) -> Parsed<Option<Function>> {
        let is_kernel = self.word()? == ".entry";
        if self.eat(Word(".attribute")) {
            self.skip_past(')')?;
            self.eat(Mark(')'));
        }
        let returns = self.parameters()?;
        let name = self.word()?.to_owned();
        let parameters = self.parameters()?;
        let mut max_threads = None;
        while !self.eat(Mark('{')) {
            match self.take()? {
                Mark(';') => return Ok(None),
                Word(".pragma") => self.skip_past(';')?,
                Word(".maxntid" | ".reqntid") => {
                    let sides = self.separated(Self::count)?;
                    max_threads = sides.into_iter().reduce(u64::saturating_mul);
                }
                _ => {}
            }
        }
        let body = self.body()?;
        Ok(Some(Function { name, file: 0, is_kernel, returns, parameters, max_threads, body }))
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable>> {
        if !self.eat(Mark('(')) {
            return Ok(Vec::new());
        }
        self.enclosed(')', |parser| {
            let attributes = parser.attributes()?;
            parser.variable(&attributes)
        })
    }

    fn body(&mut self) -> Parsed<Vec<Statement>> {
        let (mut body, mut depth, mut source) = (Vec::new(), 0, None);
        loop {
            match self.peek().ok_or_else(|| self.expected("'}'"))? {
                Mark(mark @ ('{' | '}' | ';')) => {
                    self.next += 1;
                    match mark {
                        '}' if depth == 0 => return Ok(body),
                        '}' => (depth, _) = (depth - 1, body.push(Statement::Close)),
                        '{' if depth == MAX_NESTING => {
                            return Err(self.expected("braces nested at most 64 deep"));
                        }
                        '{' => (depth, _) = (depth + 1, body.push(Statement::Open)),
                        _ => {}
                    }
                }
                Word(".loc") => source = self.location().or(source),
                Word(".reg" | ".local" | ".shared" | ".param" | ".global" | ".const") => {
                    body.extend(self.declarations()?.into_iter().map(Statement::Declare));
                }
                Word(directive) if directive.starts_with('.') => self.skip_past(';')?,
                Word(label) if self.tokens.get(self.next + 1).is_some_and(|t| t.0 == Mark(':')) => {
                    self.next += 2;
                    body.push(if self.eat(Word(".branchtargets")) {
                        Statement::Targets(label.into(), self.enclosed(';', Self::operand)?)
                    } else {
                        Statement::Label(label.into())
                    });
                }
                _ => body.push(Statement::Instruction(self.instruction(source)?)),
            }
        }
    }

    /// Gives nothing inside a function inlined from another file, so that the user's line stands.
    fn location(&mut self) -> Option<(u32, u32)> {
        let line = self.rest_of_line();
        let number = |index: usize| match line.get(index)? {
            Word(digits) => digits.parse::<u32>().ok(),
            _ => None,
        };
        let caller = line.iter().position(|token| *token == Word("inlined_at"));
        let own_file =
            caller.is_none_or(|index| number(index + 1) == number(1) && number(1) == Some(1));
        number(1).zip(number(2)).filter(|&(_, line)| own_file && line != 0)
    }

    fn instruction(&mut self, source: Option<(u32, u32)>) -> Parsed<Instruction> {
        let place = Place { ptx_line: self.line(), source };
        let guard = if self.eat(Mark('@')) { Some(self.operand()?) } else { None };
        let opcode = self.word()?.to_owned();
        let start = self.next;
        let operands = self.enclosed(';', Self::operand).ok();
        if operands.is_none() {
            self.next = start;
            self.skip_past(';')?;
        }
        Ok(Instruction { guard, opcode, operands, place, awaits: Vec::new() })
    }

    fn declarations(&mut self) -> Parsed<Vec<Variable>> {
        let attributes = self.attributes()?;
        self.enclosed(';', |parser| parser.variable(&attributes))
    }

    /// The dotted words before a variable's name, split at their dots, and any number among them.
    fn attributes(&mut self) -> Parsed<Vec<&'a str>> {
        let mut found = Vec::new();
        loop {
            match self.peek() {
                Some(Word(word)) if word.starts_with('.') || found.last() == Some(&"align") => {
                    found.extend(word.split('.').filter(|part| !part.is_empty()));
                }
                Some(Mark('(' | ')')) if found.contains(&"attribute") => {}
                _ if found.is_empty() => return Err(self.expected("a declaration")),
                _ => return Ok(found),
            }
            self.next += 1;
        }
    }

    fn variable(&mut self, attributes: &[&str]) -> Parsed<Variable> {
        let line = self.line();
        let name = self.word()?.to_owned();
        // What follows `.ptr` describes the memory pointed to.
        let own = attributes.split(|word| *word == "ptr").next().unwrap_or_default();
        let vector = own.iter().find_map(|word| word.strip_prefix('v')?.parse::<u8>().ok());
        let ty = own.iter().find_map(|word| Type::parse(word));
        let untyped = if own.contains(&"b128") { 16 } else { 8 };
        let element = u64::from(ty.map_or(untyped, Type::bytes)) * u64::from(vector.unwrap_or(1));
        let stated = own.windows(2).find(|pair| pair[0] == "align");
        let align = stated.and_then(|pair| pair[1].parse().ok()).unwrap_or(element);
        let numbered = self.eat(Mark('<'));
        if numbered {
            self.skip_past('>')?;
        }
        let mut bytes = element;
        while self.eat(Mark('[')) {
            let length = self.enclosed(']', Self::count)?;
            bytes = bytes.saturating_mul(length.first().copied().unwrap_or(0));
        }
        if bytes > MAX_VARIABLE_BYTES || !align.is_power_of_two() || align > MAX_VARIABLE_BYTES {
            return Err(PtxError { line, problem: format!("{name} has an impossible size") });
        }
        let mut initialiser = Vec::new();
        if self.eat(Mark('=')) {
            flatten(self.operand()?, &mut initialiser);
            bytes = bytes.max(u64::from(ty.map_or(0, Type::bytes)) * initialiser.len() as u64);
        }
        let space = own.first().and_then(|word| StateSpace::parse(word));
        let ty = ty.filter(|_| space.is_some() || vector.is_none());
        let managed = own.contains(&"managed");
        Ok(Variable { name, space, ty, align, bytes, numbered, managed, initialiser, line })
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.depth == MAX_NESTING {
            return Err(self.expected("operands nested at most 64 deep"));
        }
        self.depth += 1;
        let operand = self.nested_operand();
        self.depth -= 1;
        operand
    }

    fn nested_operand(&mut self) -> Parsed<Operand> {
        let mut operand = match self.take()? {
            Mark('!') => Operand::Not(self.operand()?.into()),
            Mark('{') => Operand::Vector(self.enclosed('}', Self::operand)?),
            Mark('(') => Operand::List(self.enclosed(')', Self::operand)?),
            Mark('[') => Operand::Address(self.enclosed(']', Self::operand)?),
            Mark('-') if matches!(self.peek(), Some(Word(word)) if number(word).is_none()) => {
                Operand::Minus(self.word()?.into())
            }
            Mark('-') => match number(self.word()?) {
                Some(Operand::Integer(value)) => Operand::Integer(value.wrapping_neg()),
                Some(Operand::F32(bits)) => Operand::F32(bits ^ 1 << 31),
                Some(Operand::F64(value)) => Operand::F64(-value),
                _ => return Err(self.expected("a number")),
            },
            Word("generic") if self.eat(Mark('(')) => {
                Operand::Generic(self.enclosed(')', Self::word)?.concat(), 0)
            }
            Word(word) if word.starts_with(|c: char| c.is_ascii_digit()) => {
                match number(word).ok_or_else(|| self.expected("a number"))? {
                    Operand::Integer(mask) if mask != 0 && self.eat(Mark('(')) => {
                        let inner = self.operand()?;
                        self.skip_past(')')?;
                        Operand::Byte(mask.trailing_zeros(), inner.into())
                    }
                    other => other,
                }
            }
            Word(name) => Operand::Name(name.into(), 0),
            _ => return Err(self.expected("an operand")),
        };
        if self.eat(Mark('|')) {
            return Ok(Operand::Both(operand.into(), self.operand()?.into()));
        }
        if self.eat(Mark('+')) || self.peek() == Some(Mark('-')) {
            use Operand::{Generic, Integer, Name};
            match (&mut operand, self.operand()?) {
                (Name(_, sum) | Generic(_, sum) | Integer(sum), Integer(offset)) => {
                    *sum = sum.wrapping_add(offset);
                }
                _ => return Err(self.expected("a constant offset")),
            }
        }
        Ok(operand)
    }

    fn count(&mut self) -> Parsed<u64> {
        match number(self.word()?) {
            Some(Operand::Integer(value @ 0..)) => Ok(value as u64),
            _ => Err(self.expected("a count")),
        }
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(Mark(',')) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn enclosed<T>(
        &mut self,
        end: char,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let items = if self.peek() == Some(Mark(end)) { Vec::new() } else { self.separated(item)? };
        if self.eat(Mark(end)) { Ok(items) } else { Err(self.expected(&format!("'{end}'"))) }
    }

    fn rest_of_line(&mut self) -> Vec<Token<'a>> {
        let line = self.line();
        let rest = self.tokens[self.next..].iter().take_while(|token| token.1 == line);
        let rest: Vec<_> = rest.map(|token| token.0).collect();
        self.next += rest.len();
        rest
    }

    fn skip_past(&mut self, mark: char) -> Parsed<()> {
        while self.take()? != Mark(mark) {}
        Ok(())
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let Some(Word(word)) = self.peek() else { return Err(self.expected("a name")) };
        self.next += 1;
        Ok(word)
    }

    fn eat(&mut self, token: Token<'_>) -> bool {
        let found = self.peek() == Some(token);
        self.next += usize::from(found);
        found
    }

    fn take(&mut self) -> Parsed<Token<'a>> {
        let token = self.peek().ok_or_else(|| self.expected("more text"))?;
        self.next += 1;
        Ok(token)
    }

    fn peek(&self) -> Option<Token<'a>> {
        self.tokens.get(self.next).map(|token| token.0)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.1)
    }

    fn expected(&self, what: &str) -> PtxError {
        PtxError { line: self.line(), problem: format!("expected {what}") }
    }
}

fn flatten(operand: Operand, into: &mut Vec<Operand>) {
    match operand {
        Operand::Vector(items) => items.into_iter().for_each(|item| flatten(item, into)),
        other => into.push(other),
    }
}

fn number(word: &str) -> Option<Operand> {
    let digits = |text: &str, radix| u64::from_str_radix(text.trim_end_matches('U'), radix).ok();
    let integer = |text, radix| digits(text, radix).map(|value| Operand::Integer(value as i64));
    match word.split_at_checked(2).unwrap_or((word, "")) {
        ("0f" | "0F", bits) => Some(Operand::F32(digits(bits, 16)? as u32)),
        ("0d" | "0D", bits) => Some(Operand::F64(f64::from_bits(digits(bits, 16)?))),
        ("0x" | "0X", rest) => integer(rest, 16),
        ("0b" | "0B", rest) => integer(rest, 2),
        _ if word.contains(['.', 'e', 'E']) => word.parse().ok().map(Operand::F64),
        _ => integer(word, if word.starts_with('0') { 8 } else { 10 }),
    }
}
