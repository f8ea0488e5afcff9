// How each x86-64 opcode is spelled and encoded: the records of `src/target/x86/encodings.rs`. Only the built-in tables
// have them, so this is a program of its own, for LLVM 22 alone. It writes them to stdout.
//
// An opcode gets operands that can be told apart. LLVM prints and encodes that probe. In the text, each operand is
// then replaced by a placeholder. The bytes are kept as they are, for iced-x86 to decode.
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

#include "probe.h"

namespace {

enum class Role : uint8_t { Register, Immediate, Target, Address, Implied, Fixed, Selector, Predicate };

struct OperandRecord {
  Role role;
  uint8_t unused;
  /// The register or the number that the encoded probe has.
  uint16_t probe;
};

struct OpcodeRecord {
  uint32_t forms;
  uint16_t operands, commentHead, commentBodies;
  uint8_t formCount, flags;
  uint32_t operandCount;
};

struct FormRecord {
  /// For AT&T and Intel syntax, the text up to the operands and the rest.
  std::array<std::array<uint16_t, 2>, 2> text;
  uint32_t bytes;
};

constexpr uint8_t plainLoad = 1, plainStore = 2, commentByImmediate = 4, onlyAtt = 8;
constexpr unsigned roundingOperand = MCOI::OPERAND_FIRST_TARGET, conditionOperand = roundingOperand + 1;
/// The bits of an opcode's target flags that tell how it is encoded. They are zero if it is not.
constexpr uint64_t formatMask = 127;
constexpr unsigned addressLength = 5, probeScale = 4, probeDisplacement = 74565;

using Operands = std::vector<OperandRecord>;

/// Strings by number, each once. Number zero is the empty one.
struct Strings {
  std::vector<std::string> list{""};
  std::map<std::string, uint16_t> numbers{{"", 0}};

  uint16_t add(const std::string &text) {
    const auto [entry, fresh] = numbers.try_emplace(text, narrow<uint16_t>(list.size()));
    if (fresh)
      list.push_back(text);
    return entry->second;
  }
};

/// Replaces `word` wherever it is not part of a longer one, and tells whether it did.
bool replaceWord(std::string &text, const std::string &word, const std::string &replacement) {
  bool found = false;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !isAlnum(text[at - 1])) && (end == text.size() || !isAlnum(text[end]))) {
      text.replace(at, word.size(), replacement);
      found = true;
    }
  }
  return found;
}

std::string placeholder(char kind, size_t index) { return {'@', kind, static_cast<char>('A' + index)}; }

/// Keeps the instructions that an assembler reads.
struct Recorder : MCStreamer {
  explicit Recorder(MCContext &context) : MCStreamer(context) {}

  void emitInstruction(const MCInst &inst, const MCSubtargetInfo &) override { insts.push_back(inst); }
  bool emitSymbolAttribute(MCSymbol *, MCSymbolAttr) override { return true; }
  void emitCommonSymbol(MCSymbol *, uint64_t, Align) override {}

  std::vector<MCInst> insts;
};

/// LLVM's printers, encoder and assembler for x86-64.
class Oracle {
public:
  explicit Oracle(const Probe &probe)
      : probe(probe), machine(*probe.machine), target(machine.getTarget()),
        context(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), probe.subtarget,
                nullptr, &machine.Options.MCOptions),
        encoder(target.createMCCodeEmitter(*probe.instructions, context)) {
    for (const unsigned syntax : {0, 1})
      printers.at(syntax).reset(target.createMCInstPrinter(machine.getTargetTriple(), syntax, *machine.getMCAsmInfo(),
                                                           *probe.instructions, *machine.getMCRegisterInfo()));
  }

  /// The text and the comment.
  std::pair<std::string, std::string> print(const MCInst &inst, unsigned syntax = 0) const {
    std::string text;
    std::string comment;
    raw_string_ostream textStream(text);
    raw_string_ostream commentStream(comment);
    printers.at(syntax)->setCommentStream(commentStream);
    printers.at(syntax)->printInst(&inst, 0, "", *probe.subtarget, textStream);
    return {text, StringRef(comment).rtrim().str()};
  }

  /// The length, then the bytes.
  std::vector<uint8_t> encode(const MCInst &inst) const {
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    encoder->encodeInstruction(inst, bytes, fixups, *probe.subtarget);
    std::vector<uint8_t> counted{narrow<uint8_t>(bytes.size())};
    append_range(counted, bytes);
    return counted;
  }

  /// What the assembler takes the text for, in AT&T syntax. It is empty for what belongs to the 16-bit and 32-bit
  /// modes, and for the pseudos that only a comment gives away.
  std::string reread(const MCInst &inst, unsigned syntax) const {
    const std::string text = print(inst, syntax).first;
    if (StringRef(text).contains('#'))
      return "";
    SourceMgr sources;
    sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(text + "\n"), SMLoc());
    sources.setDiagHandler([](const SMDiagnostic &, void *) {});
    MCContext scratch(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), probe.subtarget,
                      &sources, &machine.Options.MCOptions);
    const std::unique_ptr<MCObjectFileInfo> sections(target.createMCObjectFileInfo(scratch, false));
    scratch.setObjectFileInfo(sections.get());
    Recorder recorder(scratch);
    const std::unique_ptr<MCAsmParser> parser(createMCAsmParser(sources, scratch, recorder, *machine.getMCAsmInfo()));
    const std::unique_ptr<MCTargetAsmParser> targetParser(
        target.createMCAsmParser(*probe.subtarget, *parser, *probe.instructions, machine.Options.MCOptions));
    parser->setTargetParser(*targetParser);
    parser->setAssemblerDialect(syntax);
    std::string understood;
    if (!parser->Run(false))
      for (const MCInst &read : recorder.insts)
        understood += print(read).first;
    erase_if(understood, isSpace);
    return understood;
  }

private:
  const Probe &probe;
  const TargetMachine &machine;
  const Target &target;
  MCContext context;
  std::unique_ptr<MCCodeEmitter> encoder;
  std::array<std::unique_ptr<MCInstPrinter>, 2> printers;
};

/// One opcode with its probe operands.
class Sample {
public:
  Sample(const Probe &probe, unsigned opcode) : probe(probe), desc(probe.instructions->get(opcode)) {
    while (operands.size() < desc.getNumOperands())
      addOperand(operands.size());
  }

  /// The immediates are those that the records have.
  MCInst inst() const {
    MCInst inst;
    inst.setOpcode(desc.getOpcode());
    for (const auto &[index, operand] : enumerate(operands))
      inst.addOperand(classOf(index) != nullptr ? MCOperand::createReg(operand.probe)
                                                : MCOperand::createImm(operand.probe));
    if (const auto start = find(Role::Address))
      inst.getOperand(*start + 3).setImm(probeDisplacement);
    return inst;
  }

  MCInst with(size_t index, int64_t value) const {
    MCInst changed = inst();
    changed.getOperand(index).setImm(value);
    return changed;
  }

  std::optional<size_t> find(Role role) const {
    const auto found = find_if(operands, [&](const OperandRecord &operand) { return operand.role == role; });
    return found == operands.end() ? std::nullopt : std::optional<size_t>(found - operands.begin());
  }

  /// A pair of mask registers goes by the name of its first.
  std::string registerName(size_t index) const {
    return StringRef(probe.registers->getName(operands[index].probe)).split('_').first.lower();
  }

  /// The text with placeholders, unless it lacks an operand. Negative immediates show which are printed as bytes.
  std::optional<std::string> pattern(const Oracle &oracle, MCInst inst, unsigned syntax) const {
    const auto negative = [](size_t index) { return -90 - static_cast<int64_t>(index); };
    for (const auto &[index, operand] : enumerate(operands))
      if (operand.role == Role::Immediate || operand.role == Role::Target)
        inst.getOperand(index).setImm(negative(index));
    std::string text = oracle.print(inst, syntax).first;
    for (const auto &[index, operand] : enumerate(operands)) {
      bool found = true;
      if (operand.role == Role::Register)
        found = replaceWord(text, registerName(index), placeholder('r', index));
      else if (operand.role == Role::Address)
        found = replaceWord(text, addressText(index, syntax), placeholder('m', index));
      else if (operand.role == Role::Target)
        found = replaceWord(text, itostr(negative(index)), placeholder('t', index));
      else if (operand.role == Role::Immediate)
        found = replaceWord(text, itostr(negative(index)), placeholder('i', index)) ||
                replaceWord(text, itostr(negative(index) + 256), placeholder('u', index));
      if (!found)
        return std::nullopt;
    }
    return text;
  }

  /// The comment on either side of its `=`. Placeholders count registers and addresses from the last, so that the
  /// masked and the memory forms of a shuffle share their text.
  std::pair<std::string, std::string> comment(const Oracle &oracle, const MCInst &inst) const {
    std::string text = oracle.print(inst).second;
    size_t count = 0;
    for (size_t index = operands.size(); index-- > 0;)
      if (operands[index].role == Role::Register || operands[index].role == Role::Address)
        replaceWord(text, operands[index].role == Role::Address ? "mem" : registerName(index),
                    placeholder('c', count++));
    const auto [head, body] = StringRef(text).split(" = ");
    return {head.str(), body.str()};
  }

  /// Whether LLVM takes it for a mere reload or spill when its address is a stack slot.
  uint8_t transferFlags(int slot) const {
    const auto start = find(Role::Address);
    if (!start)
      return 0;
    MachineInstr &instruction = probe.scratch(desc.getOpcode());
    instruction.getOperand(*start).ChangeToFrameIndex(slot);
    instruction.getOperand(*start + 1).setImm(1);
    instruction.getOperand(*start + 2).setReg(Register());
    instruction.getOperand(*start + 4).setReg(Register());
    const uint8_t flags = (probe.instructions->isLoadFromStackSlot(instruction, slot).isValid() ? plainLoad : 0) |
                          (probe.instructions->isStoreToStackSlot(instruction, slot).isValid() ? plainStore : 0);
    instruction.eraseFromParent();
    return flags;
  }

  const Probe &probe;
  const MCInstrDesc &desc;
  Operands operands;

private:
  const TargetRegisterClass *classOf(size_t index) const {
    return index < desc.getNumOperands() ? probe.instructions->getRegClass(desc, index) : nullptr;
  }

  bool isSegment(size_t index) const {
    return classOf(index) != nullptr && StringRef(probe.registers->getRegClassName(classOf(index))) == "SEGMENT_REG";
  }

  void add(Role role, unsigned value) { operands.push_back({role, 0, narrow<uint16_t>(value)}); }

  void addOperand(size_t index) {
    const unsigned type = desc.operands()[index].OperandType;
    const int tie = desc.getOperandConstraint(index, MCOI::TIED_TO);
    if (classOf(index) == nullptr) {
      const bool selects = type == roundingOperand || type == conditionOperand;
      const Role plain = type == MCOI::OPERAND_PCREL ? Role::Target : Role::Immediate;
      add(selects ? Role::Selector : plain, selects ? 0 : nextImmediate++);
    } else if (tie >= 0) {
      add(Role::Implied, operands[tie].probe);
    } else if (classOf(index + 1) == nullptr && isSegment(index + addressLength - 1)) {
      add(Role::Address, freshRegister(index));
      for (const unsigned value : {probeScale, freshRegister(index + 2), 0U, 0U})
        add(Role::Implied, value);
    } else if (type == MCOI::OPERAND_MEMORY) {
      // The operands of string instructions: a source has a segment after it.
      add(Role::Fixed, isSegment(index) ? 0 : named(*classOf(index), isSegment(index + 1) ? "RSI" : "RDI"));
    } else {
      add(Role::Register, freshRegister(index));
    }
  }

  unsigned named(const TargetRegisterClass &members, StringRef name) const {
    return *find_if(members, [&](MCPhysReg reg) { return name == probe.registers->getName(reg); });
  }

  /// No two operands have the same number. The numbers of registers that opcodes imply come last.
  unsigned freshRegister(size_t index) {
    for (const unsigned number : {3, 6, 7, 5, 9, 10, 11, 2, 1, 4, 0})
      for (const MCPhysReg reg : *classOf(index))
        if (probe.registers->getEncodingValue(reg) == number &&
            !StringRef(probe.registers->getName(reg)).ends_with("H") && !is_contained(taken, number)) {
          taken.push_back(number);
          return reg;
        }
    return *classOf(index)->begin();
  }

  std::string addressText(size_t start, unsigned syntax) const {
    const std::string base = registerName(start);
    const std::string index = registerName(start + 2);
    return syntax == 0
               ? utostr(probeDisplacement) + "(%" + base + ",%" + index + "," + utostr(probeScale) + ")"
               : "[" + base + " + " + utostr(probeScale) + "*" + index + " + " + utostr(probeDisplacement) + "]";
  }

  std::vector<unsigned> taken;
  unsigned nextImmediate = 5;
};

class Tables {
public:
  explicit Tables(const Probe &probe)
      : oracle(probe), slot(probe.function->getFrameInfo().CreateSpillStackObject(64, Align(1))) {}

  void add(Sample sample) {
    const bool isPseudo = sample.desc.isPseudo() || (sample.desc.TSFlags & formatMask) == 0;
    const std::string meaning = isPseudo ? "" : oracle.reread(sample.inst(), 0);
    const std::vector<FormRecord> found = meaning.empty() ? std::vector<FormRecord>() : formsOf(sample);
    OpcodeRecord record{};
    if (!found.empty()) {
      record.forms = forms.add(found);
      record.formCount = narrow<uint8_t>(found.size());
      record.operands = narrow<uint16_t>(operands.add(sample.operands));
      record.operandCount = narrow<uint32_t>(sample.operands.size());
      record.flags = sample.transferFlags(slot);
      // Intel syntax has no way to branch to a number.
      record.flags |= sample.find(Role::Target) || oracle.reread(sample.inst(), 1) == meaning ? 0 : onlyAtt;
      addComments(sample, record);
    }
    opcodes.push_back(record);
  }

  TableFile file() const {
    TableFile file;
    file.add("opcodes", opcodes);
    file.add("operands", operands.records);
    file.add("forms", forms.records);
    file.add("bytes", bytes.records);
    file.add("comments", comments.records);
    file.addNames("string", strings.list);
    return file;
  }

private:
  std::optional<FormRecord> form(const Sample &sample, const MCInst &printed, const MCInst &encoded) {
    FormRecord record{};
    for (const unsigned syntax : {0, 1}) {
      const auto text = sample.pattern(oracle, printed, syntax);
      if (!text)
        return std::nullopt;
      const size_t cut = text->rfind('\t') + 1;
      record.text.at(syntax) = {strings.add(text->substr(0, cut)), strings.add(text->substr(cut))};
    }
    record.bytes = bytes.add(oracle.encode(encoded));
    return record;
  }

  /// One form; or one for each condition or rounding mode; or one for each predicate, and then one for the rest.
  std::vector<FormRecord> formsOf(Sample &sample) {
    const auto general = form(sample, sample.inst(), sample.inst());
    if (!general)
      return {};
    std::vector<FormRecord> found;
    if (const auto selector = sample.find(Role::Selector)) {
      const bool rounds = sample.desc.operands()[*selector].OperandType == roundingOperand;
      for (const int value : seq(rounds ? 4 : 16))
        found.push_back(form(sample, sample.with(*selector, value), sample.with(*selector, value)).value_or(*general));
      return found;
    }
    if (const auto last = sample.find(Role::Immediate)) {
      const auto mnemonic = [&](int value) {
        return StringRef(oracle.print(sample.with(*last, value)).first).rsplit('\t').first.str();
      };
      if (const std::string plain = mnemonic(100); mnemonic(0) != plain) {
        sample.operands[*last].role = Role::Predicate;
        for (const int value : seq(32))
          found.push_back(mnemonic(value) == plain
                              ? *general
                              : form(sample, sample.with(*last, value), sample.inst()).value_or(*general));
      }
    }
    found.push_back(*general);
    return found;
  }

  void addComments(const Sample &sample, OpcodeRecord &record) {
    const auto [head, body] = sample.comment(oracle, sample.inst());
    const auto immediate = sample.find(Role::Immediate);
    if (body.empty() || (immediate && *immediate + 1 != sample.operands.size()))
      return;
    std::vector<uint16_t> bodies;
    for (const int value : seq(immediate ? 256 : 1))
      bodies.push_back(strings.add(immediate ? sample.comment(oracle, sample.with(*immediate, value)).second : body));
    record.commentHead = strings.add(head);
    record.commentBodies = narrow<uint16_t>(comments.add(bodies));
    record.flags |= immediate ? commentByImmediate : 0;
  }

  Oracle oracle;
  int slot;
  std::vector<OpcodeRecord> opcodes;
  Pool<OperandRecord> operands;
  Pool<FormRecord> forms;
  Pool<uint8_t> bytes;
  Pool<uint16_t> comments;
  Strings strings;
};

} // namespace

int main() {
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmParsers();
  const Probe probe({"64", "x86_64-linux-gnu", "", ""});
  Tables tables(probe);
  for (const unsigned opcode : seq(probe.instructions->getNumOpcodes()))
    tables.add(Sample(probe, opcode));
  tables.file().write(outs(), LLVM_VERSION_STRING "\nX86\n");
  return 0;
}
